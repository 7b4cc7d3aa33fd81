// The schema of the tool tables. In every list, spaces separate entries and `|` separates the aliases of one entry. An
// option that ends in `=` requires a value.

import type { CheckKind } from '../types.ts'

export type ToolEffect =
  | CheckKind
  /** Assumed to succeed immediately. */
  | 'setup'
  /** May fail, but never causes a timeout. */
  | 'quick'
  /** Assumed to succeed when reading a pipe, but may fail when reading a file. */
  | 'filter'
  /** Exit status 1 is a negative result, not an error. */
  | 'predicate'
  | 'sleep'
  | 'poll'
  | 'enter'
  | 'leave'
  | 'write'
  | 'write-operands'
  | 'write-last-operand'
  | 'other'

/** Subcommands inherit these. */
export interface OptionLists {
  /** Options that select what is checked, and are therefore part of the key. */
  selects?: string
  /** Options that have a value but are not part of the key. Unlisted options are assumed to have no value. */
  ignores?: string
  /** Options that set the working directory. */
  directory?: string
  /** Options that prevent the tool from running, such as `--help`. */
  noop?: string
  /** Options that make the exit status inconclusive. */
  inconclusive?: string
  /** Options that make a check also rewrite files. */
  fixes?: string
  /** Options whose value is a list of task names. */
  taskOptions?: string
}

export interface ToolSpec extends OptionLists {
  /** The default effect, unless a subcommand, task or wrapped command overrides it. */
  effect?: ToolEffect
  /** Options that override `effect`. The first matching entry takes precedence. */
  effectOptions?: Partial<Record<ToolEffect, string>>
  /** Single-letter options can be combined, as in `-Ei`. */
  combinesFlags?: true
  /** Operands to ignore, such as `run` in `vitest run`. */
  ignoredOperands?: string
  commands?: ToolTable
  /** The number of the wrapper's own operands that precede the wrapped command. */
  wraps?: number
  /** The wrapper may exit with 0 regardless of the wrapped command's status. */
  hidesStatus?: true
  /** The `ParsedCommand` flag that the wrapper sets on the wrapped command. */
  setsTrait?: 'contained' | 'timeLimited' | 'obscured'
  /** Options that are followed by a wrapped command. */
  wrapsAfter?: string[]
  /** Options that are followed by a command to run for each match, as in `find -exec`. */
  executes?: string[]
  /** Options whose value is bash code. */
  scripts?: string[]
  /** The remaining arguments are a script in this language. */
  interprets?: 'bash' | 'pwsh' | 'cmd'
  /** The first operand is a workspace, and the rest are parsed as arguments of the parent command. */
  workspace?: true
  /**
   * Which operands are task names: `all`, the `first`, or the first as a package `script`. A script has the same key
   * for every package manager, and may also be an installed tool.
   */
  tasks?: 'all' | 'first' | 'script'
  /** Effects of tasks that would be misclassified by name. */
  knownTasks?: Partial<Record<ToolEffect, string>>
  /** The tool defines what `knownTasks` run. For other tools, their names are only a convention. */
  hasBuiltInTasks?: true
}

export type ToolTable = Record<string, ToolSpec | ToolEffect>

export const WRAPPER: ToolSpec = { wraps: 0 }

/** Creates the spec of a formatter that rewrites files, unless given one of `checkOptions` or `printOptions`. */
export function createFormatterSpec(checkOptions: string, printOptions = '--diff'): ToolSpec {
  return { effect: 'write', effectOptions: { lint: checkOptions, other: printOptions } }
}

/** Options that have the same meaning for every tool. A tool's own lists take precedence. */
export const COMMON_OPTIONS: OptionLists = {
  noop: `--help -h -help --version -version --list --list-tests --listTests --collect-only --dry-run --dryRun --init
    --show-config --showConfig --print-config`,
  inconclusive: '--watch --watchAll --exit-zero',
  fixes: '--fix --write',
  selects: `--config= --project= --filter= --grep= --exclude= --ignore= --target= --package= --tags= --shard= --only=
    --testNamePattern= --testPathPattern|--testPathPatterns= --test-name-pattern= --workspace --all --changed`,
  ignores: `--reporter= --reporters= --format= --formatter= --output= --output-format= --output-file= --outputFile=
    --outDir= --out-dir= --outfile= --log-level= --loglevel= --verbosity= --timeout= --jobs= --workers= --maxWorkers=
    --cache-dir= --cache-location= --env-file= --seed= --max-warnings=`,
}
