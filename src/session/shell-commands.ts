// Attaches the working directory to each ended tool call, and the command with its analysis to each shell call.

import type { SessionInfo } from '../dsh/events.ts'
import { parseShellOutput, type ShellExitStatus, type ShellOutput } from '../dsh/shell-result.ts'
import { parseShellCall } from '../dsh/tools.ts'
import type { CommandAnalysis, CommandAnalyzer, CommandEndState } from '../shell/index.ts'
import { normalizePath, resolvePath } from '../shell/paths.ts'
import { truncateText } from '../util/text.ts'
import { asRecord } from '../util/type-guards.ts'
import type { Activity, EndedToolCall, ToolCall } from './types.ts'

const MAX_TOOL_PATH_LENGTH = 4096
/** A shell's "cannot execute" and "not found", and cmd's "not recognized". */
const NOT_EXECUTED_EXIT_CODES = new Set([126, 127, 9009])

/** Resolves `path`, an argument of a tool call, against `cwd`. */
export const resolveToolPath = (cwd: string, path: string) => resolvePath(cwd, truncateText(path, MAX_TOOL_PATH_LENGTH))

export function toCommandEnd(exitStatus: ShellExitStatus | undefined): CommandEndState {
  if (exitStatus?.kind !== 'exited') return 'unknown'
  if (NOT_EXECUTED_EXIT_CODES.has(exitStatus.code)) return 'not-executed'
  return exitStatus.code === 0 ? 'succeeded' : 'failed'
}

const getShellArguments = (call: ToolCall) => parseShellCall(call.name, asRecord(call.arguments.fields))

/** The command of a shell call. Each property is computed on access, so a subscriber pays only for what it reads. */
export class ShellCommand {
  readonly #call: EndedToolCall
  readonly #analyzeCommand: CommandAnalyzer
  #parsedArguments: ReturnType<typeof getShellArguments> | undefined
  #analysis: CommandAnalysis | undefined

  constructor(call: EndedToolCall, analyzeCommand: CommandAnalyzer) {
    this.#call = call
    this.#analyzeCommand = analyzeCommand
  }

  /** The command line. Undefined if the call's arguments have none. */
  get text(): string | undefined {
    return this.#arguments.command
  }

  /** The directory in which the command started, or '' if it is not known. */
  get directory(): string {
    const { cwd = '' } = this.#call
    const { workdir } = this.#arguments
    return workdir ? resolveToolPath(cwd, workdir) : cwd
  }

  /** The analysis of `text` with the call's exit status and output. It is computed once for all subscribers. */
  get analysis(): CommandAnalysis {
    this.#analysis ??= this.#analyze()
    return this.#analysis
  }

  get #arguments() {
    this.#parsedArguments ??= getShellArguments(this.#call)
    return this.#parsedArguments
  }

  #analyze(): CommandAnalysis {
    const { errorType, shell: exitStatus, result = [] } = this.#call
    const { command = '', shell } = this.#arguments
    const end = errorType === 'timeout' ? 'timed-out' : toCommandEnd(exitStatus)
    let output: ShellOutput | undefined
    const readOutput = () => (output ??= parseShellOutput(result))
    return this.#analyzeCommand(command, shell, end, this.directory, end === 'unknown' ? undefined : readOutput)
  }
}

/**
 * Returns the pipeline stage that sets `cwd` and `shellCommand` on the ended calls of `session`. With `addPreparation`,
 * a command is parsed while it runs.
 */
export function createShellCommandStage(
  session: SessionInfo,
  shellTools: readonly string[],
  analyzeCommand: CommandAnalyzer,
  addPreparation?: (steps: Iterator<void>) => void,
) {
  const initialCwd = normalizePath(session.cwd ?? '')
  let cwd = initialCwd
  return {
    onActivity(activity: Activity): void {
      if (activity.type === 'moved')
        cwd = activity.directory === undefined ? initialCwd : normalizePath(activity.directory)
      if (addPreparation && activity.type === 'tool-started' && shellTools.includes(activity.call.name)) {
        const { command, shell } = getShellArguments(activity.call)
        if (command) addPreparation(analyzeCommand.prepare(command, shell))
      }
      if (activity.type !== 'tool-ended') return
      const { call } = activity
      call.cwd = cwd
      if (shellTools.includes(call.name)) call.shellCommand = new ShellCommand(call, analyzeCommand)
    },
  }
}
