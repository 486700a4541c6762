! Each term of a Chebyshev series waits for the last. Fix: sum it for eight times in step.
module chebyshev
    implicit none
contains
    subroutine evaluate(coefficient, time, position)
        real(8), intent(in), contiguous :: coefficient(0:), time(:)
        real(8), intent(out), contiguous :: position(:)
        integer :: i, k
#ifdef FIXED
        real(8), dimension(8) :: x, newest, newer, older
        do i = 1, size(time), 8
            x = time(i:i + 7)
#else
        real(8) :: x, newest, newer, older
        do i = 1, size(time)
            x = time(i)
#endif
            newer = 0
            older = 0
            do k = ubound(coefficient, 1), 1, -1
                newest = 2 * x * newer - older + coefficient(k)
                older = newer
                newer = newest
            end do
#ifdef FIXED
            position(i:i + 7) = x * newer - older + coefficient(0)
#else
            position(i) = x * newer - older + coefficient(0)
#endif
        end do
    end subroutine
end module

program ephemeris
    use chebyshev
    implicit none
    integer, parameter :: terms = 300, times = 1024
    real(8) :: coefficient(0:terms), time(times), position(times), total = 0
    integer :: i, body
    time = [(2 * (i - 0.5d0) / times - 1, i = 1, times)]
    do body = 1, 1400
        coefficient = [(1 / real(i + body, 8), i = 0, terms)]
        call evaluate(coefficient, time, position)
        total = total + sum(position)
    end do
    print '(f0.5)', total
end program
