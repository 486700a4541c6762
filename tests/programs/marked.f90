! Both Fortran modules. A padded name is the same as a plain one.
program marked
  use payoff
  use likwid
  implicit none
  character(len=20) :: padded = "solve"
  double precision :: events(1), seconds
  integer :: event_count = 1, calls

  call likwid_markerInit()
  call payoff_region_begin(padded)
  call payoff_region_end("solve")
  call likwid_markerStartRegion("solve")
  call likwid_markerStopRegion(padded)
  call likwid_markerGetRegion("solve", event_count, events, seconds, calls)
  print *, calls
  call likwid_markerClose()
end program
