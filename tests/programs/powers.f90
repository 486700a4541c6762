! Spends its time raising reals to a power.
module physics
contains
  subroutine radiate(flux, heat, exponent)
    real(8), intent(out) :: flux(:)
    real(8), intent(in) :: heat(:), exponent
    integer :: i
    do i = 1, size(heat)
      flux(i) = heat(i) ** exponent ! the power
    end do
  end subroutine
end module

program powers
  use physics
  real(8) :: flux(1000), heat(1000), now
  integer :: i
  heat = [(1.5d0 + i, i = 1, 1000)]
  now = 0
  do while (now < 0.4)
    do i = 1, 200
      call radiate(flux, heat, 4d0 + command_argument_count())
    end do
    call cpu_time(now)
  end do
  if (flux(1) < 0) stop 1
end program
