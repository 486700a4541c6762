! Starts a parallel loop for each short rod in each step. Fix: share out the rods once.
module conduction
    implicit none
contains
    subroutine cool_rod(heat, ambient, loss)
        real(8), intent(inout), contiguous :: heat(:)
        real(8), intent(in) :: ambient, loss
        integer :: i
#ifndef FIXED
        !$omp parallel do num_threads(2)
#endif
        do i = 1, size(heat)
            heat(i) = heat(i) + loss * (ambient - heat(i))
        end do
    end subroutine

    subroutine cool_bundle(heat, steps)
        real(8), intent(inout), contiguous :: heat(:, :)
        integer, intent(in) :: steps
        integer :: rod, step
#ifdef FIXED
        !$omp parallel do num_threads(2)
#endif
        do rod = 1, size(heat, 2)
            do step = 1, steps
                call cool_rod(heat(:, rod), 290d0 + mod(step, 7), 1d-6 * rod)
            end do
        end do
    end subroutine
end module

program rods
    use conduction
    implicit none
    real(8), allocatable :: heat(:, :)
    allocate(heat(400, 264), source=900d0)
    call cool_bundle(heat, 3300)
    print '(f16.3)', sum(heat)
end program
