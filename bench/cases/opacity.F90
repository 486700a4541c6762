! A whole-number exponent held in a real makes ** call pow(). Fix: write the power as an integer.
module radiation
    implicit none
    real(8) :: exponent = 4
contains
    subroutine cool(temperature, emissivity)
        real(8), intent(inout) :: temperature(:)
        real(8), intent(in) :: emissivity(:)
#ifdef FIXED
        temperature = temperature - emissivity * temperature**4
#else
        temperature = temperature - emissivity * temperature**exponent
#endif
    end subroutine
end module

program opacity
    use radiation
    implicit none
    real(8) :: temperature(1500), emissivity(1500)
    integer :: i, step
    temperature = [(300 + 0.1d0 * i, i = 1, size(temperature))]
    emissivity = 1d-13
    do step = 1, 30000
        call cool(temperature, emissivity)
    end do
    print '(f12.3)', temperature(40)
end program
