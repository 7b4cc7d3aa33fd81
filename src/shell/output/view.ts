// Tracks a command's output through pipes and files, to determine how much of it reaches the tool result.

import { isTemporaryPath, MAX_PATH_LENGTH, resolvePath } from '../paths.ts'
import type { ParsedCommand } from '../scope.ts'

export interface OutputVisibility {
  /** Lines may be missing or changed anywhere, as after `grep`. */
  filtered: boolean
  /** The output goes to a file that no later command prints. */
  isDiscarded: boolean
  /** The end may be missing, as after `head`. */
  isEndTruncated: boolean
  /** Output with fewer lines than this was not truncated by `head` or `tail`. */
  lineLimit: number
}

const DEFAULT_LINE_COUNT = 10
const MAX_TEE_FILES = 4
const LINE_COUNT = /^(?:-n ?|--lines[= ]|-)(\d+)$/
const SELECT_LAST = /^select(?:-object)? -last (\d+)$/i

/** Programs that print text from a file, a log or a remote host. */
const TEXT_PRINTING_PROGRAMS = new Set(
  `cat head tail less more grep egrep fgrep rg ag sed awk cut sort uniq nl tac jq diff type get-content select-string
  curl wget gh ssh kubectl journalctl`.split(/\s+/),
)
/** Subcommands that print history. `commit` and `push` are included because Git hooks can run checks. */
const HISTORY_SUBCOMMANDS = new Set(['log', 'logs', 'show', 'diff', 'grep', 'blame', 'commit', 'push'])
const REMOTE_PROGRAMS = /^(?:ssh|kubectl|journalctl|docker(?:-compose)?)$/
const CHECK_SCRIPT_NAME = /test|check|build|lint|verify|gate|\bci\b/
const LOG_FILE = /(?:^|[./_-])(?:logs?|out|output|err|txt|results?|snap)(?:$|[./])|^\$/i
const SOURCE_FILE =
  /\.(?:[cm]?[jt]sx?|py|rb|php|go|rs|java|kt|swift|cs|[ch]|[ch]pp|css|toml|ya?ml)$|(?:package|config)\.json$/
const LINE_PRESERVING_PROGRAM = /^(?:cat|head|tail|tee|sort|uniq|e?grep|rg)$/
const IN_PLACE_FLAG = /^(?:-i|--in-place)/
const MINIMAL_OUTPUT_FLAG = /^(?:-[a-z]{0,4}[qcl][a-z]{0,4}|--(?:stat|name-only|oneline|quiet))$/

/** Returns the files that a command overwrites with its output, through a redirection or as `tee`. */
export function getOutputFiles({ stdoutTarget, program, words, directory }: ParsedCommand): string[] {
  const teeFiles = program === 'tee' && !words.includes('-a') ? words.slice(1, 1 + MAX_TEE_FILES) : []
  return [
    ...teeFiles,
    ...(stdoutTarget && 'file' in stdoutTarget && !stdoutTarget.appends ? [stdoutTarget.file] : []),
  ].map((file) => resolvePath(directory, file))
}

const readsAnyFile = ({ program, words, directory }: ParsedCommand, files: Set<string>) =>
  TEXT_PRINTING_PROGRAMS.has(program) &&
  [words.at(-1), program === 'select-string' && words[words.indexOf('-Path') + 1]].some(
    (word) => word && files.has(resolvePath(directory, word)),
  )

/** Returns the last of `commands` that names, and so may print, the file that the output of `command` goes to. */
export const findFileReader = ({ stdoutTarget }: ParsedCommand, commands: readonly ParsedCommand[]) =>
  stdoutTarget && 'file' in stdoutTarget
    ? commands.findLast(({ words }) => words.includes(stdoutTarget.file))
    : undefined

/** Returns the commands that the output of `check` passes through, in source order. */
export function getDownstreamCommands(check: ParsedCommand, commands: readonly ParsedCommand[]): ParsedCommand[] {
  const downstreamCommands: ParsedCommand[] = []
  const consumers = new Set([check.stdoutTarget])
  const files = new Set(getOutputFiles(check))
  for (const command of commands.slice(commands.indexOf(check) + 1)) {
    if (!consumers.has(command) && !readsAnyFile(command, files)) continue
    downstreamCommands.push(command)
    consumers.add(command.stdoutTarget)
    for (const file of getOutputFiles(command)) files.add(file)
  }
  return downstreamCommands
}

/**
 * Returns the number of lines that `head`, `tail` or `Select-Object -Last` keeps, or 0 if it is unknown. Undefined for
 * other commands.
 */
export function getLineLimit({ program, words, pipelineHead }: ParsedCommand): number | undefined {
  const selectedCount = program.startsWith('select') && SELECT_LAST.exec(words.join(' '))?.[1]
  if (selectedCount) return Number(selectedCount)
  if (program !== 'head' && program !== 'tail') return undefined
  const options = words.slice(1, pipelineHead ? undefined : -1).join(' ')
  return options ? Number(LINE_COUNT.exec(options)?.[1] ?? 0) : DEFAULT_LINE_COUNT
}

export function getOutputVisibility(
  check: ParsedCommand,
  downstreamCommands: readonly ParsedCommand[],
): OutputVisibility {
  const last = downstreamCommands.at(-1) ?? check
  const view = {
    filtered: check.obscured === true || last.stdoutTarget !== undefined,
    isDiscarded: last.stdoutTarget !== undefined && 'file' in last.stdoutTarget,
    isEndTruncated: false,
    lineLimit: Infinity,
  }
  for (const command of downstreamCommands) {
    const { program, obscured } = command
    const lineLimit = getLineLimit(command)
    view.lineLimit = Math.min(view.lineLimit, lineLimit ?? Infinity)
    view.isEndTruncated ||= program === 'head'
    view.filtered ||= obscured === true || (lineLimit === undefined && program !== 'tee' && program !== 'cat')
  }
  return view
}

/** Returns whether a non-check command may print text that resembles check output, such as an old log. */
export function canMimicCheckOutput(command: ParsedCommand): boolean {
  const { check, opaque, stdoutTarget } = command
  return !check && !(stdoutTarget && 'file' in stdoutTarget) && (opaque === true || canPrintStoredText(command))
}

/** Returns whether a command prints a file, a history or the output of a remote host. */
export function canPrintStoredText({ program, words, pipelineHead }: ParsedCommand): boolean {
  const printsHistory =
    /^(?:git|docker(?:-compose)?)$/.test(program) && words.some((word) => HISTORY_SUBCOMMANDS.has(word))
  const hasOtherFlags = program === 'head' || program === 'tail' || program === 'cat' || program === 'ssh'
  if (!hasOtherFlags && words.some((word) => MINIMAL_OUTPUT_FLAG.test(word))) return false
  if (program === 'sed' && words.some((word) => IN_PLACE_FLAG.test(word))) return false
  return printsHistory || (TEXT_PRINTING_PROGRAMS.has(program) && !pipelineHead)
}

/**
 * Returns whether a command for which `canMimicCheckOutput` is true may print the failure of another run. Source files,
 * commits and downloads rarely contain one, and a Git hook rarely fails a check that has just passed.
 */
export function canMimicFailure({ program, words, opaque, task }: ParsedCommand): boolean {
  if (opaque) return task !== undefined || CHECK_SCRIPT_NAME.test(program)
  if (program === 'git' || program === 'curl') return false
  if (program === 'gh') return words.includes('view') || words.includes('api')
  return REMOTE_PROGRAMS.test(program) || words.some(mayHoldCheckOutput)
}

/** Returns whether a command for which `canPrintStoredText` is true prints only source files or changes to them. */
export const printsOnlySource = ({ program, words }: ParsedCommand) =>
  program === 'git' ? words.includes('diff') : words.some((word) => SOURCE_FILE.test(word))

/** Returns whether `word` may name a file that holds the output of a check. */
export const mayHoldCheckOutput = (word: string) =>
  word.length <= MAX_PATH_LENGTH && (LOG_FILE.test(word) || isTemporaryPath(word)) && !SOURCE_FILE.test(word)

export function isOutputVisible(
  { captured, stdoutTarget }: ParsedCommand,
  isConsumerVisible: (consumer: ParsedCommand) => boolean = isOutputVisible,
): boolean {
  if (captured || !stdoutTarget) return !captured
  const preservesLines =
    'program' in stdoutTarget &&
    (LINE_PRESERVING_PROGRAM.test(stdoutTarget.program) || getLineLimit(stdoutTarget) !== undefined) &&
    !stdoutTarget.words.some((word) => /^-\w*[qco]/.test(word))
  return preservesLines && isConsumerVisible(stdoutTarget)
}

/** Returns the commands for which `isOutputVisible` is true, in linear time: a consumer follows its producers. */
export function findVisibleCommands(commands: readonly ParsedCommand[]): Set<ParsedCommand> {
  const visibleCommands = new Set<ParsedCommand>()
  const isConsumerVisible = (consumer: ParsedCommand) => visibleCommands.has(consumer)
  for (const command of commands.toReversed())
    if (isOutputVisible(command, isConsumerVisible)) visibleCommands.add(command)
  return visibleCommands
}
