! A triangular loop, shared out in two halves. Fix: deal its rows out in turn.
module field
    implicit none
contains
    subroutine potentials(x, phi)
        real(8), intent(in) :: x(:)
        real(8), intent(out) :: phi(:)
        integer :: i
#ifdef FIXED
        !$omp parallel do schedule(static, 16)
#else
        !$omp parallel do schedule(static)
#endif
        do i = 1, size(x)
            phi(i) = sum(1 / sqrt(1 + (x(:i) - x(i))**2))
        end do
    end subroutine
end module

program pairs
    use field
    implicit none
    real(8) :: x(6000), phi(6000)
    integer :: step
    x = 1
    do step = 1, 12
        x(step) = step
        call potentials(x, phi)
    end do
    print '(f12.3)', phi(77)
end program
