! Integrates down each column of air in turn, across the last index. Fix: a level at a time.
module atmosphere
    implicit none
    type :: air_state
        real(8), allocatable :: density(:, :, :), pressure(:, :, :), thickness(:)
    end type
    real(8), parameter :: gravity = 9.81d0
contains
    subroutine integrate_down(air)
        type(air_state), intent(inout) :: air
        integer :: i, j, k
        associate (p => air%pressure, rho => air%density, dz => air%thickness)
#ifdef FIXED
            do k = 2, size(p, 3)
                do j = 1, size(p, 2)
                    do i = 1, size(p, 1)
#else
            do i = 1, size(p, 1)
                do j = 1, size(p, 2)
                    do k = 2, size(p, 3)
#endif
                        p(i, j, k) = p(i, j, k - 1) + gravity * rho(i, j, k) * dz(k)
                    end do
                end do
            end do
        end associate
    end subroutine
end module

program pressure
    use atmosphere
    implicit none
    integer, parameter :: nx = 250, ny = 181, levels = 70
    type(air_state) :: air
    integer :: step, k
    real(8) :: total
    allocate(air%density(nx, ny, levels), air%pressure(nx, ny, levels), source=0.6d0)
    air%thickness = [(300d0 - 3 * k, k = 1, levels)]
    total = 0
    do step = 1, 50
        air%pressure(:, :, 1) = 100 + step
        call integrate_down(air)
        total = total + air%pressure(step, 9, levels)
    end do
    print '(f16.3)', total
end program
