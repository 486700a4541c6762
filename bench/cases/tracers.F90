! Twelve reactions each sweep two arrays that no cache holds. Fix: take them a block at a time.
module chemistry
    implicit none
contains
    subroutine react(n, ozone, oxide, rates)
        integer, intent(in) :: n
        real(8), intent(inout) :: ozone(n)
        real(8), intent(in) :: oxide(n), rates(:)
        integer :: first, last, r
#ifdef FIXED
        integer, parameter :: block = 1000
#else
        integer, parameter :: block = 100000000
#endif
        do first = 1, n, block
            last = min(n, first + block - 1)
            do r = 1, size(rates)
                ozone(first:last) = ozone(first:last) + rates(r) * oxide(first:last)
            end do
        end do
    end subroutine
end module

program tracers
    use chemistry
    implicit none
    integer, parameter :: n = 6000000
    real(8), allocatable :: ozone(:), oxide(:)
    real(8) :: rates(12)
    integer :: step
    allocate(ozone(n), oxide(n))
    ozone = 1
    oxide = 0.5d0
    rates = 0.125d0
    do step = 1, 14
        call react(n, ozone, oxide, rates)
    end do
    print '(f12.3)', ozone(11)
end program
