#!/usr/bin/env node
import { readFileSync } from 'node:fs';
import { Command, type CommanderError } from 'commander';
import { defineAsk } from './ask.ts';
import { defineMock } from './mock.ts';
import { defineParse } from './parse.ts';
import { defineServe } from './serve.ts';
import { defineSql } from './sql.ts';
import { EXIT, printError, UsageError } from './terminal.ts';
import { defineToken } from './token.ts';

const { version, description } = JSON.parse(readFileSync(new URL('../../package.json', import.meta.url), 'utf8'));

// Commands load what they need when they run, so that `parse` does not wait for the server's libraries.
const program = new Command('tokenwire')
  .description(description)
  .version(version)
  .configureHelp({ showGlobalOptions: true })
  .addHelpText('after', '\nExample:\n  tokenwire serve &\n  tokenwire ask "What is SSE?"')
  .exitOverride((error: CommanderError) => process.exit(error.exitCode === 0 ? EXIT.ok : EXIT.usage));
for (const define of [defineServe, defineAsk, defineSql, defineParse, defineMock, defineToken]) define(program);

// A server must outlive a closed output pipe. The commands that should exit then call `exitOnClosedPipe`.
for (const stream of [process.stdout, process.stderr]) stream.on('error', () => {});

try {
  await program.parseAsync();
} catch (error) {
  printError(error instanceof Error ? error.message : String(error));
  process.exitCode = error instanceof UsageError ? EXIT.usage : EXIT.failed;
}
