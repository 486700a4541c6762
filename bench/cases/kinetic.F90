! sum() over three components whose number is not a constant. Fix: say that there are three.
module atoms
    implicit none
contains
    subroutine energies(dims, n, v, e)
        integer, intent(in) :: dims, n
        real(8), intent(in) :: v(dims, n)
        real(8), intent(out) :: e(n)
        integer :: i
        do i = 1, n
#ifdef FIXED
            e(i) = sum(v(1:3, i)**2)
#else
            e(i) = sum(v(:, i)**2)
#endif
        end do
    end subroutine
end module

program kinetic
    use atoms
    implicit none
    real(8) :: v(3, 800), e(800)
    integer :: step
    v = 0.5d0
    do step = 1, 300000
        call energies(3 + command_argument_count(), 800, v, e)
    end do
    print '(f8.3)', e(7)
end program
