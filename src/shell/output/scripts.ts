// Determines whether a runner's summary applies to the whole script, which may run other commands too.

import type { ParsedCommand } from '../scope.ts'
import type { RunnerSpec } from './runners/runner.ts'

/** Task runners that print a message when a task fails. npm and shells do not. */
const REPORTS_FAILURE = /^(?:g?make|pnpm|bun|just|task|mise|composer|rake|turbo|nx|tox|mvnw?|gradlew?)$/
const QUIET_FLAG = /^(?:-s|--silent|-q|--quiet)$/
/** Yarn 1 prints this last line only if the script passed. */
const YARN_DONE = /\nDone in [\d.]+s\.$/
/** Excludes `test.js` and `run_tests.py`, which often only launch other programs. */
const TEST_FILE = /(?:^|\/)test_[^/]+\.py$|[._](?:test|spec)\.\w+$/
const SHELL_SCRIPT = /\.(?:sh|bash|zsh|ps1|bat|cmd)$/i
/** The banner that a package manager prints for a script: `> app@1.0.0 test` followed by `> jest`, or `$ jest`. */
const BANNER = /^(?:> (?:\S[^\s@]*@\S* )?[\w:-]+\n>|\$) (.*)$/gm
/** A command that runs another package script, which prints its own banner. */
const NESTED_SCRIPT = /^ ?(?:npm|pnpm|yarn) /

/** Returns the commands of each script that has a banner in `stdout`. */
export const parseScriptBanners = (stdout: string) =>
  Array.from(stdout.matchAll(BANNER), ([, code = '']) => code.split(/&&|\|\||;/))

/** Returns whether a script may run more tests after some have failed. A task runner stops at the first failed command. */
export const mayIgnoreFailure = ({ task, words: [path = ''] }: ParsedCommand, stdout: string) =>
  task === undefined ? !TEST_FILE.test(path) : stdout.matchAll(BANNER).some(([, code = '']) => /;|\|\|/.test(code))

/** Returns whether `scriptCommand` invokes `tool`. `node` is a test runner only with `--test`. */
export const invokesTool = (scriptCommand: string, tool: string) =>
  ` ${scriptCommand} `.includes(` ${tool === 'node' ? '--test' : tool} `)

/**
 * Returns whether this runner's passing summary proves that the script passed. A later command can fail silently, and
 * npm continues after a workspace fails, so `tail` can truncate that failure.
 */
export function isSummaryConclusive(
  { program, words }: ParsedCommand,
  { kind, tools = [] }: RunnerSpec,
  stdout: string,
  isOutputComplete: boolean,
): boolean {
  const [path = ''] = words
  if (YARN_DONE.test(stdout)) return true
  if (REPORTS_FAILURE.test(program)) return !words.some((word) => QUIET_FLAG.test(word))
  if (SHELL_SCRIPT.test(path)) return false
  // The program is the runner itself, such as a unittest file or a GoogleTest binary.
  if (TEST_FILE.test(path) || (kind === 'test' && tools.length === 0 && path.includes('/'))) return true
  if (!isOutputComplete) return false
  const isRunner = (scriptCommand: string) =>
    tools.some((tool) => invokesTool(scriptCommand, tool)) ||
    (kind === 'any' && REPORTS_FAILURE.test(scriptCommand.trim().split(' ', 1)[0] ?? ''))
  const lastCommands = parseScriptBanners(stdout).map((scriptCommands) => scriptCommands.at(-1) ?? '')
  const commandsFromRunner = lastCommands.slice(
    lastCommands.findIndex((scriptCommand) => !NESTED_SCRIPT.test(scriptCommand)),
  )
  return commandsFromRunner.length > 0 && commandsFromRunner.every(isRunner)
}
