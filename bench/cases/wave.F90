! Array syntax on arrays of assumed shape, one element at a time. Fix: build for vectors.
module string
    implicit none
contains
    subroutine accelerate(a, u, c)
        real, intent(out) :: a(:)
        real, intent(in) :: u(:), c
        integer :: n
        n = size(u)
        a(2:n - 1) = c * (u(:n - 2) - 2 * u(2:n - 1) + u(3:)) - 0.1 * u(2:n - 1)**3
    end subroutine
end module

program wave
    use string
    implicit none
    real :: a(2000), u(2000)
    integer :: step
    u = 0.5
    do step = 1, 300000
        u(mod(step, 2000) + 1) = mod(step, 7)
        call accelerate(a, u, 0.25)
    end do
    print '(f8.2)', a(7)
end program
