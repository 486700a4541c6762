! Nothing to fix: a fitted surface in full-width fused multiply-adds, all in the first cache.
module acoustics
    implicit none
    integer, parameter :: n = 1024
    type cubic
        real :: a, b, c, d
    end type
contains
    elemental real function at(curve, x)
        type(cubic), intent(in) :: curve
        real, intent(in) :: x
        at = curve%a + x * (curve%b + x * (curve%c + x * curve%d))
    end function

    pure subroutine sound_speed(fit, warmth, salt, speed)
        type(cubic), intent(in) :: fit(3)
        real, intent(in) :: warmth(n), salt(n)
        real, intent(out) :: speed(n)
        speed = at(fit(1), warmth) + salt * (at(fit(2), warmth) + salt * at(fit(3), warmth))
    end subroutine
end module

program seawater
    use acoustics
    implicit none
    type(cubic) :: fit(3)
    real :: warmth(n), salt(n), speed(n)
    real(8) :: total = 0
    integer :: i, cast
    fit = [cubic(1400, 5, -0.05, 3e-4), cubic(1.3, -0.01, 1e-4, 1e-6), &
           cubic(1e-3, 1e-5, 1e-6, 1e-8)]
    warmth = [(25 - 0.02 * i, i = 1, n)]
    salt = [(34 + 0.001 * i, i = 1, n)]
    do cast = 1, 5000000
        fit(1)%a = 1400 + iand(cast, 7)
        call sound_speed(fit, warmth, salt, speed)
        total = total + speed(iand(cast, n - 1) + 1)
    end do
    print '(es14.6)', total
end program
