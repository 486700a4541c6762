! Nothing to fix: vector code that uses every byte of arrays that fit the first cache.
module motion
    implicit none
contains
    subroutine drift(n, position, velocity, dt)
        integer, intent(in) :: n
        real(8), intent(inout) :: position(n), velocity(n)
        real(8), intent(in) :: dt
        integer :: i
        do i = 1, n
            velocity(i) = velocity(i) - dt * position(i)
            position(i) = position(i) + dt * velocity(i)
        end do
    end subroutine
end module

program leapfrog
    use motion
    implicit none
    integer, parameter :: n = 1536
    real(8), save :: position(n), velocity(n)
    integer :: step
    position = 1
    velocity = 0
    do step = 1, 2500000
        call drift(n, position, velocity, 1d-3)
    end do
    print '(f12.3)', position(3)
end program
