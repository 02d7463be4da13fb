#!/usr/bin/env node
import { runProgram } from "./program.ts";
import { exitWhenFlushed, guardOutput } from "./streams.ts";

guardOutput();
await exitWhenFlushed(await runProgram(process.argv.slice(2)));
