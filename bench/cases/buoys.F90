! Finds the nearest buoy from two numbers in records that are mostly logs. Fix: keep the logs apart.
module network
    implicit none
    type logbook
        character(40) :: name = ''
        real :: swell(36) = 0
    end type
    type buoy
        real :: east, north
#ifndef FIXED
        type(logbook) :: book
#endif
    end type
#ifdef FIXED
    type(logbook), allocatable :: books(:)
#endif
contains
    integer function nearest_buoy(fleet, east, north)
        type(buoy), intent(in) :: fleet(:)
        real, intent(in) :: east, north
        nearest_buoy = minloc((fleet%east - east)**2 + (fleet%north - north)**2, dim=1)
    end function
end module

program buoys
    use network
    implicit none
    integer, parameter :: n = 500000
    type(buoy), allocatable :: fleet(:)
    integer(8) :: seed = 1, total = 0
    integer :: i, ship
    allocate (fleet(n))
#ifdef FIXED
    allocate (books(n))
#endif
    do i = 1, n
        seed = mod(seed * 16807, 2147483647_8)
        fleet(i)%east = real(mod(seed, 9973_8))
        fleet(i)%north = real(mod(seed, 9967_8))
    end do
    do ship = 1, 210
        total = total + nearest_buoy(fleet, 13.0 * ship, 9000 - 11.0 * ship)
    end do
    print '(i0)', total
end program
