! Two threads place the comets, but one alone first solves Kepler's equation. Fix: share that too.
module kepler
    implicit none
    type comet
        real(8) :: axis, eccentricity, motion
    end type
contains
    subroutine solve_anomalies(swarm, day, anomaly)
        type(comet), intent(in) :: swarm(:)
        integer, intent(in) :: day
        real(8), intent(out) :: anomaly(:)
        real(8) :: mean, guess
        integer :: i, pass
#ifdef FIXED
        !$omp parallel do num_threads(2) private(mean, guess, pass)
#endif
        do i = 1, size(swarm)
            mean = swarm(i)%motion * day
            guess = mean
            do pass = 1, 12
                guess = mean + swarm(i)%eccentricity * sin(guess)
            end do
            anomaly(i) = guess
        end do
    end subroutine

    real(8) function mean_distance(swarm, anomaly) result(total)
        type(comet), intent(in) :: swarm(:)
        real(8), intent(in) :: anomaly(:)
        integer :: i
        total = 0
        !$omp parallel do num_threads(2) reduction(+:total)
        do i = 1, size(swarm)
            total = total + swarm(i)%axis * (1 - swarm(i)%eccentricity * cos(anomaly(i)))
        end do
        total = total / size(swarm)
    end function
end module

program comets
    use kepler
    implicit none
    integer, parameter :: n = 200000
    type(comet), allocatable :: swarm(:)
    real(8), allocatable :: anomaly(:)
    real(8) :: total = 0
    integer :: i, day
    allocate (swarm(n), anomaly(n))
    forall (i = 1:n) swarm(i) = comet(3 + i * 1d-5, 0.1d0 + i * 1d-6, 0.05d0 - i * 1d-7)
    do day = 1, 34
        call solve_anomalies(swarm, day, anomaly)
        total = total + mean_distance(swarm, anomaly)
    end do
    print '(f0.6)', total
end program
