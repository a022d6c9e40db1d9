// Usage: node parse_with_acorn.js ACORN SECONDS
// A real recursive-descent parser reads its own source until it has used that much CPU time.
'use strict';

const fs = require('fs');
const acorn = require(process.argv[2]);

const source = fs.readFileSync(require.resolve(process.argv[2]), 'utf8');
const start = process.cpuUsage();
while (process.cpuUsage(start).user < process.argv[3] * 1e6)
  acorn.parse(source, { ecmaVersion: 2022 });
