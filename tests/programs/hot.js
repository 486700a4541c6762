// Spends its time in one small function, which V8 compiles.
function churn(count) {
    let x = 1;
    for (let i = 0; i < count; i++) x = (Math.imul(x, 31) + i) | 0; // the hot line
    return x;
}

const start = process.cpuUsage();
while (process.cpuUsage(start).user < 500000)
    churn(3000000);
console.log(process.pid);
