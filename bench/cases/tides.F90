! Array syntax along the rows of a matrix, which Fortran keeps by columns. Fix: work by columns.
module basin
    implicit none
contains
    subroutine raise_level(level, inflow, weight)
        real(8), intent(inout) :: level(:, :)
        real(8), intent(in) :: inflow(:, :), weight(:)
        integer :: i
#ifdef FIXED
        do i = 1, size(level, 2)
            level(:, i) = level(:, i) + weight * inflow(:, i)
        end do
#else
        do i = 1, size(level, 1)
            level(i, :) = level(i, :) + weight(i) * inflow(i, :)
        end do
#endif
    end subroutine
end module

program tides
    use basin
    implicit none
    integer, parameter :: n = 1500
    real(8), allocatable :: level(:, :), inflow(:, :), weight(:)
    integer :: step
    allocate(level(n, n), inflow(n, n), weight(n))
    level = 0
    inflow = 2
    weight = 0.25d0
    do step = 1, 40
        call raise_level(level, inflow, weight)
    end do
    print '(f12.3)', level(7, 9)
end program
