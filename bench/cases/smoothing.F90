! The inner loop of a filter runs over its five taps. Fix: put the long loop inside.
module filters
    implicit none
    type :: fir_filter
        real, allocatable :: taps(:)
    contains
        procedure :: apply
    end type
contains
    subroutine apply(filter, trace, smooth)
        class(fir_filter), intent(in) :: filter
        real, intent(in), contiguous :: trace(:)
        real, intent(out), contiguous :: smooth(:)
        integer :: i, tap
        smooth = 0
#ifdef FIXED
        do tap = 1, size(filter%taps)
            do i = 1, size(smooth)
#else
        do i = 1, size(smooth)
            do tap = 1, size(filter%taps)
#endif
                smooth(i) = smooth(i) + filter%taps(tap) * trace(i + tap - 1)
            end do
        end do
    end subroutine
end module

program smoothing
    use filters
    implicit none
    integer, parameter :: samples = 3000
    type(fir_filter) :: binomial
    real, allocatable :: trace(:), smooth(:)
    real(8) :: total
    integer :: shot, i
    binomial%taps = [1, 4, 6, 4, 1] / 16.0
    trace = [(real(mod(i * 7, 23)), i = 1, samples + size(binomial%taps) - 1)]
    allocate(smooth(samples))
    total = 0
    do shot = 1, 160000
        i = 1 + mod(shot, samples)
        trace(i) = mod(shot, 19)
        call binomial%apply(trace, smooth)
        total = total + smooth(i)
    end do
    print '(f16.2)', total
end program
