! A function returns an allocatable array for each cell. Fix: a result of fixed size.
module cells
    implicit none
contains
    function flux(u) result(f)
        real(8), intent(in) :: u(4)
#ifdef FIXED
        real(8) :: f(4)
#else
        real(8), allocatable :: f(:)
#endif
        f = u * (1 - 0.5d0 * u(1))
    end function

    subroutine sweep(u)
        real(8), intent(inout) :: u(4, 500)
        real(8) :: f(4)
        integer :: i
        do i = 1, size(u, 2)
            f = flux(u(:, i))
            u(:, i) = 0.5d0 * (u(:, i) + f) + 0.01d0
        end do
    end subroutine
end module

program fluxes
    use cells
    implicit none
    real(8) :: u(4, 500)
    integer :: step
    u = 0.3d0
    do step = 1, 60000
        call sweep(u)
    end do
    print '(f8.3)', u(2, 7)
end program
