! Follows a river through reaches numbered in no order. Fix: renumber them from source to mouth.
module network
    implicit none
    integer, parameter :: reaches = 2**22
    type reach
        integer :: downstream, inflow
    end type
contains
    ! Where the reach that lies this far from the source is stored.
    integer function number_of(distance)
        integer, intent(in) :: distance
        integer(8) :: mixed
        mixed = distance
#ifndef FIXED
        mixed = iand(mixed * 2654435761_8, reaches - 1_8)
        mixed = ieor(mixed, shiftr(mixed, 11))
        mixed = iand(mixed * 40503, reaches - 1_8)
#endif
        number_of = int(mixed) + 1
    end function

    integer(8) function discharge(river, source, loss)
        type(reach), intent(in) :: river(reaches)
        integer, intent(in) :: source, loss
        integer :: here
        discharge = 0
        here = source
        do while (here /= 0)
            discharge = max(0_8, discharge + river(here)%inflow - loss)
            here = river(here)%downstream
        end do
    end function
end module

program rivers
    use network
    implicit none
    type(reach), allocatable :: river(:)
    integer :: distance, loss
    allocate(river(reaches))
    do distance = 0, reaches - 2
        river(number_of(distance)) = reach(number_of(distance + 1), mod(distance, 13))
    end do
    river(number_of(reaches - 1)) = reach(0, 0)
    do loss = 1, 2
        print '(i0)', discharge(river, number_of(0), loss)
    end do
end program
