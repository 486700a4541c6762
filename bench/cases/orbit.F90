! Flushes a trajectory file after every step. Fix: leave it to the unit's buffer.
module trajectory
    implicit none
contains
    subroutine save_state(unit, state)
        integer, intent(in) :: unit
        real(8), intent(in) :: state(4)
        write(unit) state
#ifndef FIXED
        flush(unit)
#endif
    end subroutine

    subroutine advance(state)
        real(8), intent(inout) :: state(4)
        real(8), parameter :: dt = 1d-3
        state(3:4) = state(3:4) - dt * state(1:2) / norm2(state(1:2))**3
        state(1:2) = state(1:2) + dt * state(3:4)
    end subroutine
end module

program orbit
    use trajectory
    implicit none
    real(8) :: state(4) = [1d0, 0d0, 0d0, 1.1d0]
    integer :: unit, step
    open(newunit=unit, status='scratch', access='stream', form='unformatted')
    do step = 1, 1000000
        call advance(state)
        call save_state(unit, state)
    end do
    close(unit)
    print '(f12.6)', state(1)
end program
