// Input and output types of the command analyzer.

import type { ShellOutput } from '../dsh/shell-result.ts'

export type CheckKind = 'test' | 'lint' | 'typecheck' | 'build'
export type CommandOutcome = 'passed' | 'failed' | 'unknown'
export type ShellKind = 'bash' | 'pwsh'

/** A user-defined check. `command` is a command prefix, such as `./scripts/verify.sh` or `just ci`. */
export interface CustomCheck {
  command: string
  kind: CheckKind
}

/**
 * `succeeded` is exit status 0, `not-executed` is a shell's status for a program that it cannot find or execute, and
 * `failed` is any other status. `unknown` is a running job or an aborted call.
 */
export type CommandEndState = 'succeeded' | 'failed' | 'not-executed' | 'timed-out' | 'unknown'

/** Returns the command's output. Called only if the output can add information to the exit status, which is rare. */
export type ShellOutputProvider = () => ShellOutput

export interface CheckRun {
  kind: CheckKind
  /** Identical for equivalent invocations of a check, so that they share a history. Contains paths and arguments. */
  key: string
  /** Short text for display. */
  command: string
  /** The number of words after the program, including any subcommand. */
  argumentCount: number
  outcome: CommandOutcome
  /** For a run of some files or tests only, the keys of the runs that include it. */
  coveredBy?: string[]
  /** The keys of other checks that this run includes, such as the tool that a script runs. */
  covers?: string[]
  scope: CheckScope
  /** Set only if `outcome` is unknown: the run finished, and neither its status nor its output indicates a failure. */
  showsNoFailure?: true
  /**
   * The command is not a recognized check: its arguments or its output only suggest that it ran one. `outcome` is never
   * `passed`. A script or an unknown program is still an untracked operation.
   */
  isInferred?: true
  /** Only an aggregate name such as `ci` makes it a test, and its output shows no test runner's passing summary. */
  mayOmitTests?: true
  /** The names of the failing tests that the end of the output shows. */
  failedTests?: string[]
  /** The run examined no code, as after a usage, configuration or installation error. It did not pass. */
  isSetupError?: true
  /** A later command of the same command line changes code. */
  editedSince?: true
  /** A later command of the same command line that may change code: see `CommandAnalysis.untrackedCommand`. */
  laterOperation?: string
  /** The last `git stash` operation before the check in the same command line. */
  stashOperation?: StashOperation
  /** A failure of `lint && test` proves that one of the checks failed, but not which. Set on the last of them. */
  jointFailure?: JointFailure
}

export interface JointFailure extends Pick<CheckRun, 'key' | 'command'> {
  kinds: CheckKind[]
  /** The keys of the checks, and of the runs that include them. */
  coveredBy: string[]
}

/** What a run selects, to determine whether it may include a run with another key. */
export interface CheckScope {
  /** The tool with its subcommand or task, such as `go test` or `make lint`. */
  tool: string
  /** The tool is a task or a project script, so it may run any other tool. */
  isScript: boolean
  /** The run selects single files, or some of a suite's tests. A directory, a package or `*.test.js` may be the whole suite. */
  isPartial?: true
  directory: string
  /** The selected files and directories, relative to `directory`. Empty if the run selects all. */
  paths: string[]
  /** The options that select a subset, as `name=value`. */
  filters: string[]
}

export type StashOperation = 'push' | 'pop'

/** One program that a command line runs. */
export interface SimpleCommand {
  /** The result of `getProgramName`. */
  program: string
  /** The program as typed, and its unquoted arguments. Wrappers such as `sudo` and `bash -c` are omitted. */
  words: readonly string[]
  /** The working directory. */
  directory: string
  outcome: CommandOutcome
  /** The first program of the pipeline that supplies its stdin. */
  pipelineHead?: string
  /** The command runs in a container, so its paths are not host paths. */
  contained?: true
  /** Its stdin is a here-document or a here-string, directly or through `cat`. */
  hasHereDocument?: true
  /** The file that its stdout overwrites, as typed. */
  outputFile?: string
  /** Complete output lines can reach the tool result: they are not redirected, captured or transformed. */
  hasVisibleOutput: boolean
}

export interface CommandAnalysis {
  /** The commands that may have run, in source order. A substitution precedes the command that contains it. */
  commands: SimpleCommand[]
  checks: CheckRun[]
  /** Keys of the format checks that this command auto-fixed, such as `prettier --check` after `prettier --write`. */
  autoFixedKeys: string[]
  /** The command is known to write project files. */
  changesFiles: boolean
  /** At least one of those files may be code, rather than documentation or an image. A stash that is restored is no change. */
  changesCode: boolean
  /** The last script or unknown program, which may change code without the command line showing it. */
  untrackedCommand?: string
  /** The last `git stash` operation. */
  stashOperation?: StashOperation
  /** Exit status 1 is a negative result ("no match", "files differ"), not a failure. */
  isExitNegativeResult: boolean
  /** The command sleeps or polls. */
  polls: boolean
  /** Re-evaluates the command without parsing it again, after a background job has ended. */
  resolveResult(end: CommandEndState, readOutput?: ShellOutputProvider): CommandAnalysis
}
