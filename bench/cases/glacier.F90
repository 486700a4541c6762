! Each step allocates a work array of 50 MB, which the kernel maps anew. Fix: keep it.
module ice
    implicit none
contains
    subroutine creep(thickness, rate)
        real(8), intent(inout), contiguous :: thickness(:, :)
        real(8), intent(in) :: rate
#ifdef FIXED
        real(8), allocatable, save :: flow(:, :)
#else
        real(8), allocatable :: flow(:, :)
#endif
        integer :: n, m
        n = size(thickness, 1)
        m = size(thickness, 2)
        if (.not. allocated(flow)) allocate (flow(0:n, m))
        flow(1:n - 1, :) = rate * (thickness(:n - 1, :) - thickness(2:, :))
        flow(0, :) = 0
        flow(n, :) = 0
        thickness = thickness + flow(:n - 1, :) - flow(1:, :)
    end subroutine
end module

program glacier
    use ice
    implicit none
    integer, parameter :: n = 2500
    real(8), allocatable :: thickness(:, :)
    integer :: i, j, year
    allocate (thickness(n, n))
    do concurrent (j = 1:n, i = 1:n)
        thickness(i, j) = 100 + mod(i + 3 * j, 50)
    end do
    do year = 1, 30
        call creep(thickness, 0.2d0)
    end do
    print '(f0.6)', thickness(700, 900)
end program
