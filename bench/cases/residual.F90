! dot_product() adds into one sum. Fix: let the compiler reorder it.
module solver
    implicit none
contains
    real(8) function overlap(x, y)
        real(8), intent(in) :: x(:), y(:)
        overlap = dot_product(x, y)
    end function
end module

program residual
    use solver
    implicit none
    real(8) :: x(1501), y(1501), total
    integer :: step
    x = 0.5d0
    y = 2
    total = 0
    do step = 1, 450000
        x(mod(step, 1500) + 1) = step
        total = total + overlap(x, y)
    end do
    print '(es12.4)', total
end program
