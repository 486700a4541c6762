! Every particle adds its charge to the grid in a critical section. Fix: a reduction clause.
module plasma
    implicit none
    integer, parameter :: cells = 256
contains
    subroutine deposit(position, shift, density)
        real(8), intent(in) :: position(:), shift
        real(8), intent(inout) :: density(0:cells)
        real(8) :: weight
        integer :: i, cell
#ifdef FIXED
        !$omp parallel do num_threads(2) private(cell, weight) reduction(+:density)
#else
        !$omp parallel do num_threads(2) private(cell, weight)
#endif
        do i = 1, size(position)
            cell = int(position(i) + shift)
            weight = position(i) + shift - cell
#ifndef FIXED
            !$omp critical
#endif
            density(cell) = density(cell) + (1 - weight)
            density(cell + 1) = density(cell + 1) + weight
#ifndef FIXED
            !$omp end critical
#endif
        end do
    end subroutine
end module

program charges
    use plasma
    implicit none
    real(8), allocatable :: position(:)
    real(8) :: density(0:cells) = 0
    integer :: i, step
    allocate(position(1000000))
    do i = 1, size(position)
        position(i) = modulo(i * 0.6180339887d0, 1d0) * (cells - 2)
    end do
    do step = 1, 25
        call deposit(position, step * 0.01d0, density)
    end do
    print '(es12.5)', density(100)
end program
