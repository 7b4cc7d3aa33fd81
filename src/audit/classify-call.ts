// Classifies an ended tool call once for all rules: whether it failed, changed files, polled, read a file or ran a
// check.

import { getTextTail } from '../dsh/content.ts'
import { isFailure } from '../dsh/failures.ts'
import type { FileEdit } from '../dsh/file-edits.ts'
import { type ShellExitStatus, type ShellOutput, TAIL_CHARS } from '../dsh/shell-result.ts'
import { getAppliedEdits, getReadStartLine, getToolTraits, isDefaultReadArgument } from '../dsh/tools.ts'
import { resolveToolPath, type ShellCommand, toCommandEnd } from '../session/shell-commands.ts'
import type { EndedToolCall } from '../session/types.ts'
import type { CheckRun, CommandAnalysis, SimpleCommand, StashOperation } from '../shell/index.ts'
import { isNonCodeFile } from '../shell/non-code-files.ts'
import { isTemporaryPath } from '../shell/paths.ts'
import { truncateText } from '../util/text.ts'
import { asNonEmptyString, asRecord, type UnknownRecord } from '../util/type-guards.ts'
import { computeFingerprint, MAX_COMPARED_LENGTH } from './fingerprint.ts'
import type { AuditSettings } from './settings.ts'
import { hasUntrackedEffects } from './untracked-tools.ts'

export const MAX_TOOL_NAME_LENGTH = 80
const MAX_SUMMARY_LENGTH = 160

export interface ClassifiedCall {
  ended: EndedToolCall
  name: string
  /** False for a tool name that does not exist. */
  known: boolean
  /** `check-failed`: a test or another check ran and reported a failure. `waited`: a poll. */
  verdict: 'succeeded' | 'failed' | 'check-failed' | 'waited' | 'unknown'
  /** The project's files are known to have changed. */
  edited: boolean
  /** The changed files may include one that a check could cover. */
  editedCode: boolean
  /** Like `editedCode`, but also true if the call failed or was interrupted at an unknown point. */
  mayHaveChangedCode: boolean
  /** The command or tool that may have changed code without the log showing it. */
  untrackedOperation?: string
  /** A shell call's last `git stash` operation. */
  stashOperation?: StashOperation
  /** A file tool's edits, including temporary files. Paths are absolute if the session's directory is known. */
  edits: readonly FileEdit[]
  /** After this call, repeating an earlier call may return a different result. */
  invalidatesResults: boolean
  /** Equal for identical calls. */
  fingerprint: string | undefined
  /** `part` is equal for reads of the same lines of the same file. */
  read: { path: string; part: string; firstLine: number } | undefined
  /** A shell call's command line. */
  command: string | undefined
  /** The programs that a shell call may have run. */
  commands: readonly SimpleCommand[]
  /** The session's directory, or '' if it is not known. */
  workspace: string
  checks: readonly CheckRun[]
  /** Keys of the format checks that this command auto-fixed. */
  autoFixedKeys: readonly string[]
  /** Returns the call's check runs for the exit status `end`, for a command that continued as a background job. */
  getCheckRuns?(end: ShellExitStatus | undefined, output?: ShellOutput): CheckRun[]
  getSummary(): string | undefined
}

/** The verification rules report a failed check, so the other rules skip it. */
export const isFailedCheck = ({ verdict, checks }: ClassifiedCall) =>
  verdict === 'check-failed' || checks.some(({ outcome }) => outcome === 'failed')

/** Returns the end of the call's result. Reading more of every result would delay the host. */
export const getResultTail = ({ result }: EndedToolCall) => getTextTail(result ?? [], TAIL_CHARS)

export type CallClassifier = (call: EndedToolCall) => ClassifiedCall

export function createCallClassifier(settings: AuditSettings): CallClassifier {
  const readerTools = new Map(Object.entries(settings.fileReaderTools))

  function getFileRead(name: string, args: UnknownRecord, cwd: string): ClassifiedCall['read'] {
    const pathArguments = readerTools.get(name) ?? []
    const rawPath =
      pathArguments.map((key) => asNonEmptyString(args[key])).find(Boolean) ?? getToolTraits(name).getViewedFile?.(args)
    if (rawPath === undefined) return undefined
    const path = resolveToolPath(cwd, rawPath)
    const part = computeFingerprint(path, args, (key, value) => value === rawPath || isDefaultReadArgument(key, value))
    return part === undefined
      ? undefined
      : { path: toRelativePath(cwd, path) ?? path, part, firstLine: getReadStartLine(args) }
  }

  return (call) => {
    const { errorType, shellCommand, cwd = '' } = call
    const name = truncateText(call.name, MAX_TOOL_NAME_LENGTH)
    // Arguments that are too long to compare are not parsed, unless they contain a command.
    const { logged } = call.arguments
    const isTooLong = typeof logged === 'string' && logged.length > MAX_COMPARED_LENGTH
    const traits = getToolTraits(name)
    const fields = isTooLong && !shellCommand ? undefined : call.arguments.fields
    const args = asRecord(fields)
    const program = traits.programArgument && asNonEmptyString(args[traits.programArgument])
    const comparedValue = program ? [program, getResultTail(call)] : (fields ?? logged)
    const edits = getAppliedEdits(call).map((edit) => resolveEditPaths(edit, cwd))
    const classified: ClassifiedCall = {
      ended: call,
      name,
      known: call.known,
      verdict: !errorType ? 'succeeded' : isFailure(errorType) ? 'failed' : 'unknown',
      edited: false,
      editedCode: false,
      mayHaveChangedCode: false,
      edits,
      invalidatesResults: false,
      fingerprint: shellCommand?.text ? undefined : computeFingerprint(name, comparedValue),
      read: undefined,
      command: undefined,
      commands: [],
      workspace: cwd,
      checks: [],
      autoFixedKeys: [],
      getSummary: () => summarizeCall(call),
    }
    if (!shellCommand && !readerTools.has(name) && hasUntrackedEffects(call)) classified.untrackedOperation = name
    if (shellCommand) classifyShellCall(classified, shellCommand)
    else if (edits.length > 0) {
      const projectEdits = edits.filter(
        ({ path }) => !path || !isTemporaryPath(path) || toRelativePath(cwd, path) !== undefined,
      )
      classified.edited = projectEdits.length > 0
      classified.editedCode = projectEdits.some(
        ({ path = '', movedTo = path }) => !isNonCodeFile(path, cwd) || !isNonCodeFile(movedTo, cwd),
      )
      classified.mayHaveChangedCode = classified.editedCode
      classified.invalidatesResults = true
    } else if (errorType) {
      classified.invalidatesResults = classified.verdict === 'unknown'
      classified.mayHaveChangedCode = errorType === 'unobserved' && traits.edits !== undefined
    } else if (traits.polls) {
      classified.verdict = 'waited'
      classified.invalidatesResults = true
    } else {
      classified.invalidatesResults = traits.allowsExternalEdits === true
      classified.read = getFileRead(name, args, cwd)
    }
    return classified
  }
}

function classifyShellCall(classified: ClassifiedCall, shellCommand: ShellCommand): void {
  const { ended: call, workspace: cwd } = classified
  const { text: command, directory } = shellCommand
  classified.command = command
  if (command !== undefined) classified.fingerprint = computeFingerprint(call.name, [command, directory])
  // Without `shell`, the call was rejected, or was interrupted at an unknown point.
  if (!call.shell && classified.verdict !== 'unknown' && call.errorType !== 'timeout') return
  if (command === undefined) {
    classified.invalidatesResults = classified.mayHaveChangedCode = true
    return
  }
  const { analysis } = shellCommand
  const exitCode = call.shell?.kind === 'exited' ? call.shell.code : undefined
  const ranChecks = analysis.checks.length > 0
  if (exitCode === 1 && analysis.isExitNegativeResult) classified.verdict = 'succeeded'
  else if (ranChecks && toCommandEnd(call.shell) === 'failed') classified.verdict = 'check-failed'
  const didComplete = classified.verdict === 'succeeded' || classified.verdict === 'check-failed'
  if (analysis.polls && !ranChecks && call.shell) classified.verdict = 'waited'
  classified.commands = analysis.commands
  classified.checks = appendWorkdir(analysis.checks, cwd, directory)
  classified.autoFixedKeys = analysis.autoFixedKeys
  classified.getCheckRuns = createJobCheckResolver(analysis, cwd, directory)
  classified.edited = analysis.changesFiles && didComplete
  classified.editedCode = analysis.changesCode && didComplete
  classified.mayHaveChangedCode = analysis.changesCode
  classified.untrackedOperation = analysis.untrackedCommand
  classified.stashOperation = analysis.stashOperation
  classified.invalidatesResults = analysis.changesFiles || classified.verdict === 'waited'
}

/** Makes `call` equal to another call, or its read equal to another read, only if their results end in the same text. */
export function addResultToFingerprints(call: ClassifiedCall): void {
  const resultTail = getResultTail(call.ended)
  call.fingerprint &&= computeFingerprint(call.fingerprint, resultTail)
  if (call.read) call.read.part = computeFingerprint(call.read.part, resultTail) ?? call.read.part
}

const resolveEditPaths = (edit: FileEdit, cwd: string): FileEdit => ({
  ...edit,
  path: edit.path && resolveToolPath(cwd, edit.path),
  movedTo: edit.movedTo && resolveToolPath(cwd, edit.movedTo),
})

const toRelativePath = (cwd: string, path: string) =>
  cwd !== '' && path.startsWith(`${cwd}/`) ? path.slice(cwd.length + 1) : undefined

/** Appends `directory` to each run's `command`, because a report tracks the same command separately per directory. */
function appendWorkdir(runs: CheckRun[], cwd: string, directory: string): CheckRun[] {
  if (directory === cwd) return runs
  const workdir = truncateText(toRelativePath(cwd, directory) ?? directory, MAX_SUMMARY_LENGTH)
  return runs.map((run) => ({ ...run, command: `${run.command} (workdir ${workdir})` }))
}

/** The returned closure lives as long as the job, so it must not retain the call or its result. */
const createJobCheckResolver =
  ({ resolveResult }: CommandAnalysis, cwd: string, directory: string): ClassifiedCall['getCheckRuns'] =>
  (end, output) =>
    appendWorkdir(resolveResult(toCommandEnd(end), output && (() => output)).checks, cwd, directory)

/** Returns the truncated command or arguments. */
export function summarizeCall({ arguments: { logged }, shellCommand }: EndedToolCall): string | undefined {
  const text = shellCommand?.text ?? (typeof logged === 'string' ? logged : JSON.stringify(logged))
  return text ? truncateText(text, MAX_SUMMARY_LENGTH) : undefined
}
