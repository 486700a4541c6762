! Streams a whole library of spectra from memory for each sample. Fix: a block for all samples.
module matching
    implicit none
    integer, parameter :: bands = 256
contains
    subroutine match_sample(library, sample, best)
        real, intent(in), contiguous :: library(:, :)
        real, intent(in) :: sample(bands)
        real, intent(inout) :: best
        integer :: entry
        do entry = 1, size(library, 2)
            best = max(best, dot_product(library(:bands, entry), sample))
        end do
    end subroutine

    subroutine match_all(library, samples, best)
        real, intent(in), contiguous :: library(:, :), samples(:, :)
        real, intent(out) :: best(:)
        integer :: sample
#ifdef FIXED
        integer, parameter :: block = 128
        integer :: first, last
        best = 0
        do first = 1, size(library, 2), block
            last = min(first + block - 1, size(library, 2))
            do sample = 1, size(samples, 2)
                call match_sample(library(:, first:last), samples(:, sample), best(sample))
            end do
        end do
#else
        best = 0
        do sample = 1, size(samples, 2)
            call match_sample(library, samples(:, sample), best(sample))
        end do
#endif
    end subroutine
end module

program spectra
    use matching
    implicit none
    integer, parameter :: entries = 100000, sample_count = 180
    real, allocatable :: library(:, :), samples(:, :)
    real :: best(sample_count), ramp(bands)
    integer :: i
    allocate(library(bands, entries), samples(bands, sample_count))
    ramp = [(real(i) / bands, i = 1, bands)]
    do i = 1, entries
        library(:, i) = abs(ramp - real(i) / entries)
    end do
    do i = 1, sample_count
        samples(:, i) = 1 - abs(ramp - real(i) / sample_count)
    end do
    call match_all(library, samples, best)
    print '(f12.1)', sum(best)
end program
