-- Views that spare users of `payoff sql` the usual joins. They are not in the run file.

CREATE TEMP VIEW site AS
SELECT context.id AS context,
       process.name AS process,
       process.pid AS pid,
       thread.tid AS tid,
       state.name AS state,
       module.path AS module,
       function.name AS function,
       coalesce(inline.name, function.name) AS inline,
       file.path AS file,
       frame.line AS line,
       frame.address AS instruction
FROM context
JOIN stack ON stack.id = context.stack
JOIN frame ON frame.id = stack.frame
JOIN function ON function.id = frame.function
LEFT JOIN module ON module.id = function.module
LEFT JOIN inline ON inline.id = frame.inlined
LEFT JOIN file ON file.id = frame.file
LEFT JOIN thread ON thread.id = context.thread
LEFT JOIN process ON process.id = thread.process
LEFT JOIN state ON state.id = context.state;

CREATE TEMP VIEW cost AS
SELECT site.*, metric.name AS metric, total.samples AS samples, total.amount AS amount
FROM total
JOIN site USING (context)
JOIN metric ON metric.id = total.metric;
