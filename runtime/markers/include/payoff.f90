! payoff.h for Fortran. The module has no code of its own: link with -lpayoff.
module payoff
  use, intrinsic :: iso_c_binding, only: c_char
  implicit none
  private :: c_char

  interface
    subroutine payoff_region_begin(name) bind(c, name="payoff_fortran_begin")
      import :: c_char
      character(kind=c_char, len=*), intent(in) :: name
    end subroutine

    subroutine payoff_region_end(name) bind(c, name="payoff_fortran_end")
      import :: c_char
      character(kind=c_char, len=*), intent(in) :: name
    end subroutine

    subroutine payoff_pause() bind(c)
    end subroutine

    subroutine payoff_resume() bind(c)
    end subroutine
  end interface
end module
