// Recognizes a check that failed before it examined any code, so that its failure is no evidence about the code.

import type { ShellOutput } from '../../dsh/shell-result.ts'
import { hasFailedTestCount } from './failure-text.ts'
import { splitNormalizedLines } from './lines.ts'
import { RUNNERS } from './runners/index.ts'

const MISSING_PROGRAM =
  /(?<=[ /])([\w.-]{1,64}): (?:(?:command )?not found|No such file or directory)$|(?:command not found:|No module named|Failed to spawn:) [`']?([\w.-]{1,64})[`']?$|'([\w.-]{1,64})' is not recognized as/gm

/** A shell's or a task runner's report of a program that was not executed. PowerShell's error ids are never translated. */
const NOT_EXECUTED =
  /: command not found|sh: (?:(?:line )?\d+: )?[\w./-]{1,200}: not found|(?:\] Error|xited with code|exit (?:code|status)) 127\b|Command "[\w.-]{1,64}" not found|is not recognized as|CommandNotFoundException|(?:^|: )ParserError:/m

const SETUP_ERROR = new RegExp(
  [
    // The command line is wrong.
    /\b(?:unknown|unrecognized|unexpected|invalid) (?:option|argument|flag|command)|flag provided but not defined/,
    /Missing script|Script not found|No rule to make target|ERR_PNPM_NO_SCRIPT|Command "\S{1,64}" not found/,
    // It selects nothing.
    /no tests (?:ran|found)|No test files found|file or directory not found|No files (?:matching|were processed)/,
    /^Checked 0 files|No parser could be inferred|did not match any (?:packages|test files)/,
    /^(?:pattern \S{1,200} )?l?stat \S{1,200}: (?:no such file or directory|directory not found)|matched no packages/,
    // The tool has no configuration, or the project's dependencies are not installed.
    /eslint\.org\/docs\/latest\/use\/configure\/migration-guide|couldn't find (?:a|an|the) (?:eslint\.)?config/,
    /could not find `Cargo\.toml`|cannot find main module|does not contain main module|error TS(?:2688|5057|5058|18003):/,
    /ERR_PNPM_(?!RECURSIVE)|runDepsStatusCheck|pnpm clean --lockfile|node_modules missing|Failed to initialize cache/,
  ]
    .map(({ source }) => source)
    .join('|'),
  'im',
)

/** A diagnostic with a position, or a linter's summary, which shows that the check did examine code. */
const CODE_DIAGNOSTIC = /^✖ \d+ problem|[:(]\d{1,6}[:,]\d{1,4}\)?:? (?:- )?error\b/m

const toNormalizedText = ({ stdout, stderr }: ShellOutput) =>
  splitNormalizedLines(`${stdout}\n${stderr}`).flat().join('\n')

const showsCodeFailure = (text: string) => CODE_DIAGNOSTIC.test(text) || hasFailedTestCount(text)

/**
 * Returns whether a failure only shows that `program`, or one that it starts, was not executed. `hasShellStatus` is true
 * if the call's exit status reports that.
 */
export function isProgramMissing(
  program: string | undefined,
  output: ShellOutput | undefined,
  hasShellStatus: boolean,
): boolean {
  if (!output) return hasShellStatus
  const rawText = `${output.stdout}\n${output.stderr}`
  if (program && rawText.matchAll(MISSING_PROGRAM).some(([, ...names]) => names.includes(program))) return true
  if (!hasShellStatus && !NOT_EXECUTED.test(rawText)) return false
  const text = toNormalizedText(output)
  return (
    !showsCodeFailure(text) &&
    !RUNNERS.some(
      ({ tools, kind, failed }) => tools && kind !== 'any' && failed.some((pattern) => text.search(pattern) >= 0),
    )
  )
}

/** Returns whether the output of a failed check shows only a usage, configuration or installation error. */
export function hasOnlySetupError(output: ShellOutput): boolean {
  const text = toNormalizedText(output)
  return SETUP_ERROR.test(text) && !showsCodeFailure(text)
}
