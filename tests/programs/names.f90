! Spends equal times in a module's procedure, an external one and the main program.
module solver
contains
    subroutine relax(until)
        real :: until, now
        integer, volatile :: i, total
        do
            do i = 1, 200000; total = i; end do ! the line in the module
            call cpu_time(now)
            if (now > until) exit
        end do
    end subroutine
end module

subroutine smooth(until)
    real :: until, now
    integer, volatile :: i, total
    do
        do i = 1, 200000; total = -i; end do
        call cpu_time(now)
        if (now > until) exit
    end do
end subroutine

program weather
    use solver
    real :: now
    integer, volatile :: i, total
    call relax(0.1)
    call smooth(0.2)
    do
        do i = 1, 200000; total = 2 * i; end do
        call cpu_time(now)
        if (now > 0.3) exit
    end do
end program
