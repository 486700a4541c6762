! The thread's number is the first index of a histogram, so threads share lines. Fix: make it last.
module detector
    use omp_lib
    implicit none
    integer, parameter :: bins = 64, threads = 2
#ifdef FIXED
    integer(8) :: counts(0:bins - 1, threads) = 0
#else
    integer(8) :: counts(threads, 0:bins - 1) = 0
#endif
contains
    subroutine bin_events(energy, runs)
        integer, intent(in) :: energy(:), runs
        integer :: me, run, i, bin
        !$omp parallel num_threads(threads) private(me, i, bin)
        me = omp_get_thread_num() + 1
        !$omp do
        do run = 1, runs
            do i = 1, size(energy)
                bin = iand(energy(i) + run, bins - 1)
#ifdef FIXED
                counts(bin, me) = counts(bin, me) + 1
#else
                counts(me, bin) = counts(me, bin) + 1
#endif
            end do
        end do
        !$omp end parallel
    end subroutine
end module

program spectrum
    use detector
    implicit none
    integer :: energy(4000), i
    integer(8) :: seed = 1
    do i = 1, size(energy)
        seed = mod(seed * 48271, 2147483647_8)
        energy(i) = int(mod(seed, 4096_8))
    end do
    call bin_events(energy, 42000)
#ifdef FIXED
    print '(i0)', sum(counts(5, :))
#else
    print '(i0)', sum(counts(:, 5))
#endif
end program
