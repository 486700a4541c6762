! LIKWID's Fortran markers, on payoff's regions. The module has no code of its own.
module likwid
  use, intrinsic :: iso_c_binding, only: c_char, c_double, c_int
  implicit none
  private :: c_char, c_double, c_int

  interface
    subroutine likwid_markerInit() bind(c, name="likwid_markerInit")
    end subroutine

    subroutine likwid_markerThreadInit() bind(c, name="likwid_markerThreadInit")
    end subroutine

    subroutine likwid_markerNextGroup() bind(c, name="likwid_markerNextGroup")
    end subroutine

    subroutine likwid_markerClose() bind(c, name="likwid_markerClose")
    end subroutine

    subroutine likwid_markerRegisterRegion(tag) bind(c, name="payoff_fortran_register")
      import :: c_char
      character(kind=c_char, len=*), intent(in) :: tag
    end subroutine

    subroutine likwid_markerStartRegion(tag) bind(c, name="payoff_fortran_begin")
      import :: c_char
      character(kind=c_char, len=*), intent(in) :: tag
    end subroutine

    subroutine likwid_markerStopRegion(tag) bind(c, name="payoff_fortran_end")
      import :: c_char
      character(kind=c_char, len=*), intent(in) :: tag
    end subroutine

    subroutine likwid_markerResetRegion(tag) bind(c, name="payoff_fortran_reset")
      import :: c_char
      character(kind=c_char, len=*), intent(in) :: tag
    end subroutine

    subroutine likwid_markerWriteFile(path) bind(c, name="payoff_fortran_write_file")
      import :: c_char
      character(kind=c_char, len=*), intent(in) :: path
    end subroutine

    subroutine likwid_markerGetRegion(tag, event_count, events, seconds, calls) &
        bind(c, name="payoff_fortran_get")
      import :: c_char, c_double, c_int
      character(kind=c_char, len=*), intent(in) :: tag
      integer(c_int), intent(inout) :: event_count
      real(c_double), intent(out) :: events(*), seconds
      integer(c_int), intent(out) :: calls
    end subroutine
  end interface
end module
