! Vector code that divides whole arrays by two scalars. Fix: multiply by their reciprocals.
module gas
    implicit none
contains
    subroutine state(rho, p, t, r, cv)
        real(8), intent(out) :: rho(:)
        real(8), intent(in) :: p(:), t(:), r, cv
#ifdef FIXED
        rho = p * (1 / r) + t * (1 / cv)
#else
        rho = p / r + t / cv
#endif
    end subroutine
end module

program density
    use gas
    implicit none
    real(8) :: rho(1003), p(1003), t(1003), total
    integer :: step
    p = 1d5
    t = 290
    total = 0
    do step = 1, 400000
        call state(rho, p, t, 287d0 + step, 718d0 + step)
        total = total + rho(mod(step, 1000) + 1)
    end do
    print '(f14.1)', total
end program
