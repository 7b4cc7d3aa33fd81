// Commands are analyzed on the host's event loop, so these limits bound the work per command.

export const MAX_COMMAND_LENGTH = 256 * 1024
/** The following limits apply to the command without its heredoc bodies. */
const MAX_CODE_LENGTH = 16 * 1024
const MAX_TOKENS = 2000
/** The parser may rescan the rest of the text at each substitution. */
const MAX_SUBSTITUTIONS = 48
const MAX_RESCANNED_CHARS = 48 * 1024

/** The inline programs in a command are searched for file and process APIs up to this length. */
export const MAX_SCANNED_LENGTH = 32 * 1024

export const MAX_DEPTH = 16
export const MAX_COMMANDS = 200
/** Attributing a line of the output compares the commands with each other. */
export const MAX_ATTRIBUTED_COMMANDS = 48
export const MAX_CHECKS = 30
export const MAX_VARIABLES = 4
export const MAX_EVALUATIONS = 2000
/** Each status constraint derived from the output requires another traversal of every branch. */
export const MAX_CONSTRAINTS = 4

/** Code up to this length cannot exceed `MAX_TOKENS`, so its tokens are not counted. */
const SHORT_CODE_LENGTH = 1024
const MAX_HEREDOCS = 64
const HEREDOC_START = /(?<!<)<<-? ?\\?['"]?([\w.-]{1,64})['"]?|@(['"])\r?\n/g
const HEREDOC_END = /\n\t*([\w.-]{1,64})(?![^\r\n)])/g
const TOKEN = /[^\s;&|(){}[\]<>$`'"\\]+|[^ \t]/g
const SUBSTITUTION = /[$<>]\(|\$\[|\$\{(?!\w+\})/g

/** Thrown when a command exceeds a limit or has a syntax error. */
export class CommandParseError extends Error {}

export function ignoreParseError<Result>(parse: () => Result): Result | undefined {
  try {
    return parse()
  } catch (error) {
    if (error instanceof CommandParseError) return undefined
    throw error
  }
}

/** Returns the index of the newline before the line that has only `delimiter`, or -1. */
function findHeredocEnd(command: string, bodyStart: number, delimiter: string): number {
  HEREDOC_END.lastIndex = bodyStart
  for (let match = HEREDOC_END.exec(command); match; match = HEREDOC_END.exec(command))
    if (match[1] === delimiter) return match.index
  return -1
}

function stripHeredocBodies(command: string): string {
  let code = ''
  let offset = 0
  for (let count = 0; count < MAX_HEREDOCS; count++) {
    HEREDOC_START.lastIndex = offset
    const start = HEREDOC_START.exec(command)
    const bodyStart = start ? command.indexOf('\n', start.index) : -1
    if (!start || bodyStart < 0) break
    const end = start[1] ? findHeredocEnd(command, bodyStart, start[1]) : command.indexOf(`\n${start[2]}@`, bodyStart)
    if (end < 0) break
    code += command.slice(offset, bodyStart)
    offset = end
  }
  return code + command.slice(offset)
}

function isWithinLimits(code: string): boolean {
  if (code.length > MAX_CODE_LENGTH) return false
  let rescannedChars = 0
  SUBSTITUTION.lastIndex = 0
  for (let count = 1; SUBSTITUTION.test(code); count++) {
    rescannedChars += code.length - SUBSTITUTION.lastIndex
    if (count > MAX_SUBSTITUTIONS || rescannedChars > MAX_RESCANNED_CHARS) return false
  }
  if (code.length <= SHORT_CODE_LENGTH) return true
  let tokenCount = 0
  TOKEN.lastIndex = 0
  while (TOKEN.test(code)) if (++tokenCount > MAX_TOKENS) return false
  return true
}

/** Returns the code to parse. If `command` exceeds a limit, only its first line is kept, to detect file writes. */
export function getBoundedCode(command: string): { code: string; isComplete: boolean } {
  if (command.length <= MAX_COMMAND_LENGTH) {
    const code = command.length > SHORT_CODE_LENGTH ? stripHeredocBodies(command) : command
    if (isWithinLimits(code)) return { code, isComplete: true }
  }
  const line = command.slice(0, SHORT_CODE_LENGTH / 4).split('\n', 1)[0] ?? ''
  return { code: isWithinLimits(line) ? line.replace(HEREDOC_START, '') : '', isComplete: false }
}
