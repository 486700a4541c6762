! A conditional store keeps a loop over cloud cells scalar. Fix: max(), and store always.
module microphysics
    implicit none
contains
    subroutine condense(n, vapour, cloud, saturation, rate)
        integer, intent(in) :: n
        real, intent(inout) :: vapour(n), cloud(n)
        real, intent(in) :: saturation(n), rate
        real :: excess
        integer :: i
        do i = 1, n
            excess = rate * (vapour(i) - saturation(i))
#ifdef FIXED
            excess = max(excess, 0.0)
            vapour(i) = vapour(i) - excess
            cloud(i) = cloud(i) + excess
#else
            if (excess > 0) then
                vapour(i) = vapour(i) - excess
                cloud(i) = cloud(i) + excess
            end if
#endif
        end do
    end subroutine
end module

program droplets
    use microphysics
    implicit none
    integer, parameter :: cells = 2000
    real, allocatable :: vapour(:), cloud(:), saturation(:)
    integer :: step, i
    saturation = [(5 + 0.004 * i, i = 1, cells)]
    allocate(vapour(cells), source=12.0)
    allocate(cloud(cells), source=0.0)
    do step = 1, 700000
        call condense(cells, vapour, cloud, saturation, 1e-6)
    end do
    print '(f14.2)', sum(cloud)
end program
