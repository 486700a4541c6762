! Heat spreading through a plate, built without optimisation. Fix: -O2.
module conduction
    implicit none
contains
    subroutine relax(n, new, old)
        integer, intent(in) :: n
        real, intent(inout) :: new(n, n)
        real, intent(in) :: old(n, n)
        integer :: i, j
        do j = 2, n - 1
            do i = 2, n - 1
                new(i, j) = 0.25 * (old(i - 1, j) + old(i + 1, j) + old(i, j - 1) + old(i, j + 1))
            end do
        end do
    end subroutine
end module

program plate
    use conduction
    implicit none
    integer, parameter :: n = 120
    real :: a(n, n), b(n, n)
    integer :: step
    a = 20
    a(1, :) = 100
    b = a
    do step = 1, 8000
        call relax(n, b, a)
        call relax(n, a, b)
    end do
    print '(f12.3)', a(30, 60)
end program
