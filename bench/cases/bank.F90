! A leading dimension of 1,024 puts a whole row in one set of the cache. Fix: pad it.
module filters
    implicit none
#ifdef FIXED
    integer, parameter :: rows = 1024 + 8
#else
    integer, parameter :: rows = 1024
#endif
contains
    subroutine damp(taps, row)
        real(8), intent(inout) :: taps(rows, 200)
        integer, intent(in) :: row
        taps(row, :) = 0.5d0 * taps(row, :) + 1
    end subroutine
end module

program bank
    use filters
    implicit none
    real(8), save :: taps(rows, 200) = 0
    integer :: step
    do step = 1, 600000
        call damp(taps, 1 + mod(step, 4))
    end do
    print '(f8.3)', taps(2, 7)
end program
