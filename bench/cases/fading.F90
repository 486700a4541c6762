! Concentrations fade into subnormal numbers and stay there. Fix: build to flush them to zero.
module plume
    implicit none
contains
    subroutine disperse(c, source, keep)
        real, intent(inout) :: c(:)
        real, intent(in) :: source(:), keep
        c = keep * c + keep * source
    end subroutine
end module

program fading
    use plume
    implicit none
    real :: c(2000), source(2000)
    integer :: step
    c = 1
    source = 1e-40
    do step = 1, 600000
        call disperse(c, source, 0.7)
    end do
    print '(f8.3)', c(7)
end program
