! Stalls on particle%hits, in an allocatable array.
module clouds
    type particle
        real(8) :: mass
        integer(8) :: hits
        real(8) :: charge
    end type
    type(particle), allocatable :: dust(:)
contains
    subroutine strike()
        do i = 1, size(dust)
            !$omp atomic
            dust(i)%hits = dust(i)%hits + 1
        end do
    end subroutine
end module

program main
    use clouds
    allocate(dust(10000)) ! the site
    do j = 1, 5000
        call strike()
    end do
end program
