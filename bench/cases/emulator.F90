! Nothing to fix: a dense layer whose sums stay in vector registers, and its weights in cache.
module network
    implicit none
    integer, parameter :: inputs = 80, outputs = 64, batch = 16
    real :: weights(outputs, inputs), bias(outputs)
contains
    subroutine apply_layer(features, activity)
        real, intent(in) :: features(inputs, batch)
        real, intent(out) :: activity(outputs, batch)
        real :: sums(outputs)
        integer :: column, input
        do column = 1, batch
            sums = bias
            do input = 1, inputs
                sums = sums + weights(:, input) * features(input, column)
            end do
            activity(:, column) = max(sums, 0.0)
        end do
    end subroutine
end module

program emulator
    use network
    implicit none
    real, save :: features(inputs, batch), activity(outputs, batch)
    real(8) :: total
    integer :: step, i
    weights = reshape([(0.01 * (mod(i * 7, 31) - 14), i = 1, size(weights))], shape(weights))
    bias = 0.1
    features = 0.5
    total = 0
    do step = 1, 650000
        features(1 + mod(step, inputs), 1 + mod(step, batch)) = 0.1 * mod(step, 11)
        call apply_layer(features, activity)
        total = total + activity(1 + mod(step, outputs), 1 + mod(step, batch))
    end do
    print '(f14.2)', total
end program
