! Whether a molecule bounces or sticks is a toss-up, decided by a branch. Fix: use arithmetic.
module surface
    implicit none
contains
    subroutine strike_wall(speed, threshold, rebound, stuck)
        integer, contiguous, intent(in) :: speed(:)
        integer, value :: threshold
        integer, contiguous, intent(inout) :: rebound(:), stuck(:)
        integer :: i, bounces
        do i = 1, size(speed)
#ifdef FIXED
            bounces = merge(1, 0, speed(i) > threshold)
            rebound(i) = rebound(i) + bounces * (speed(i) - threshold)
            stuck(i) = stuck(i) + 1 - bounces
#else
            if (speed(i) > threshold) then
                rebound(i) = rebound(i) + speed(i) - threshold
            else
                stuck(i) = stuck(i) + 1
            end if
#endif
        end do
    end subroutine
end module

program walls
    use surface
    implicit none
    integer, parameter :: molecules = 100000
    integer :: speed(molecules), rebound(molecules) = 0, stuck(molecules) = 0, i, trial
    integer(8) :: seed = 7
    do i = 1, molecules
        seed = mod(seed * 48271, 2147483647_8)
        speed(i) = int(mod(seed, 1000_8))
    end do
    do trial = 1, 3000
        call strike_wall(speed, 450 + mod(trial * 37, 100), rebound, stuck)
    end do
    print '(i0, 1x, i0)', sum(int(rebound, 8)), sum(stuck)
end program
