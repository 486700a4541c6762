! Array syntax over one component of a large derived type. Fix: move the others out.
module sand
    implicit none
    type grain
        real(8) :: height
#ifndef FIXED
        real(8) :: stress(3, 3), spin(3), tint(3)
#endif
    end type
contains
    subroutine settle(grains, drop)
        type(grain), intent(inout) :: grains(:)
        real(8), intent(in) :: drop
        grains%height = grains%height - drop
    end subroutine
end module

program pile
    use sand
    implicit none
    type(grain), allocatable :: grains(:)
    integer :: step
    allocate(grains(500000))
    grains%height = 10
    do step = 1, 250
        call settle(grains, 1d-5 * step)
    end do
    print '(f8.3)', grains(7)%height
end program
