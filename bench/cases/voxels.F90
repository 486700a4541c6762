! Recovers each voxel's coordinates from its number by division. Fix: count them as the loop goes.
module tomography
    implicit none
    type volume
        integer :: nx, ny, nz
        integer, allocatable :: density(:)
    end type
contains
    function first_moments(body) result(moment)
        type(volume), intent(in) :: body
        integer(8) :: moment(3)
        integer :: voxel, x, y, z
        moment = 0
        x = -1
        y = 0
        z = 0
        do voxel = 0, size(body%density) - 1
#ifdef FIXED
            x = x + 1
            if (x == body%nx) then
                x = 0
                y = y + 1
                if (y == body%ny) z = z + 1
                if (y == body%ny) y = 0
            end if
#else
            x = mod(voxel, body%nx)
            y = mod(voxel / body%nx, body%ny)
            z = voxel / (body%nx * body%ny)
#endif
            moment(1) = moment(1) + x * body%density(voxel + 1)
            moment(2) = moment(2) + y * body%density(voxel + 1)
            moment(3) = moment(3) + z * body%density(voxel + 1)
        end do
    end function
end module

program voxels
    use tomography
    implicit none
    type(volume) :: body
    integer(8) :: total(3) = 0
    integer :: i, frame
    body = volume(90, 35, 21, [(mod(i, 251), i = 1, 90 * 35 * 21)])
    do frame = 1, 2700
        body%density(frame) = 0
        total = total + first_moments(body)
    end do
    print '(3(i0, 1x))', total
end program
