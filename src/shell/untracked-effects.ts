// Finds the commands that may change the project's files without the command line showing it, such as scripts and
// unknown programs. Every program that the tool tables do not classify counts, unless it is listed here.

import { MAX_SCANNED_LENGTH } from './limits.ts'
import { isNonCodeFile } from './non-code-files.ts'
import { isOutputPath, isTemporaryPath, resolvePath } from './paths.ts'
import type { CommandEffects, ParsedCommand } from './scope.ts'

export const INTERPRETER = /^(?:python|py|node|tsx|bun|deno|ruby|perl|php)$/
const INLINE_PROGRAM_OPTION = /^(?:-c|-[lnp]{0,3}[ep]|-r|--eval|--print|eval)$/
/** The APIs with which an inline program changes files or starts another program. */
const SIDE_EFFECT_API =
  /(?<!std(?:out|err)\.)write|\b(?:subprocess|shutil|child_process|fileinput|os\.(?:system|remove|replace|popen)|FileUtils|file_put_contents)\b|\b(?:unlink|rename|rm|cp|copyFile|appendFile|exec|spawn|system|dump|save)(?:Sync)?\(/i

/** Programs that inspect files or the system, manage processes, or communicate with a service. */
const NON_EDITING_PROGRAMS = new Set(
  `tree file du df fd bat xxd od hexdump strings readlink comm paste join fold fmt expand iconv base64 md5 md5sum shasum
  sha1sum sha256sum sha512sum cksum zcat zipinfo cloc tokei scc expr bc read printenv env id whoami hostname uname uptime
  nproc free sw_vers ps top kill pkill killall fuser jobs disown wait ss netstat nc ping dig nslookup host journalctl
  systemctl chmod open xdg-open pbcopy sqlite3 psql mysql redis-cli kubectl json.tool find sleep`.split(/\s+/),
)
const NON_EDITING_CMDLET =
  /^(?:(?:get|test|format|convertto|convertfrom|resolve|join|split|compare|group|write|wait)-\w+|stop-(?:process|job)|foreach-object|dir|gci|gc|ft|fl|tasklist|taskkill)$/

const PACKAGE_QUERY = /^(?:ls|list|show|view|info|why|outdated|freeze|tree|metadata|env|version|whoami)$/
/** For each program, the subcommands that leave the working tree unchanged. */
const NON_EDITING_SUBCOMMANDS = new Map<string, RegExp>([
  [
    'git',
    /^(?:commit|push|fetch|tag|remote|reset|worktree|blame|describe|reflog|shortlog|cherry|notes|init|clone|var|fsck|gc|(?:ls|rev|cat|name|for-each|symbolic|update|count|check|range|diff|show|verify|hash)-[\w-]+|merge-tree)$/,
  ],
  ...['gh', 'glab'].map((name) => [name, /^(?!extension$|copilot$)/] as const),
  ...['docker', 'podman'].map(
    (name) => [name, /^(?:ps|images|logs|inspect|info|stop|kill|rmi?|push|pull|tag)$/] as const,
  ),
  ...'npm pnpm yarn pip pip3 cargo go'.split(' ').map((name) => [name, PACKAGE_QUERY] as const),
])
/** Arguments that make one of those subcommands change files, as in `gh pr checkout` and `npm version patch`. */
const EDITING_ARGUMENT = /^(?:checkout|sync|download|major|minor|patch|v?\d+\.\d+\.\d+)$/
const DOWNLOAD_OPTION = /^(?:-[a-zA-Z]{0,6}[oO]|--output|--remote-name|-OutFile)$/
const ENVIRONMENT_FILE = /env|activate|profile|rc$|nvm/i

function downloadsIntoProject({ words, directory }: ParsedCommand): boolean {
  const optionIndex = words.findIndex((word) => DOWNLOAD_OPTION.test(word))
  if (optionIndex < 0) return false
  const path = resolvePath(directory, words[optionIndex + 1] ?? '')
  return !isTemporaryPath(path) && !isOutputPath(path) && !isNonCodeFile(path)
}

/** `code` is the start of the command line, which includes any inline program. A module that it imports is not inspected. */
export function findUntrackedCommand(commands: readonly ParsedCommand[], code: string): CommandEffects['untracked'] {
  const hasSideEffectApi =
    commands.some(({ program }) => INTERPRETER.test(program)) &&
    (code.length >= MAX_SCANNED_LENGTH || SIDE_EFFECT_API.test(code))
  const index = commands.findLastIndex((command) =>
    isInlineProgram(command) ? hasSideEffectApi : hasUntrackedEffects(command),
  )
  const command = commands[index]
  return command && { index, text: command.words.join(' ') }
}

export const isInlineProgram = ({ program, check, words, hasHereDocument }: ParsedCommand) =>
  INTERPRETER.test(program) &&
  !check &&
  (words.some((word) => INLINE_PROGRAM_OPTION.test(word)) ||
    (hasHereDocument && (words.length === 1 || words.includes('-'))))

export function hasUntrackedEffects(command: ParsedCommand): boolean {
  const { program, words, unclassified } = command
  const args = words.slice(1)
  if (words[0] === 'source' || words[0] === '.') return !ENVIRONMENT_FILE.test(args[0] ?? '')
  if (!unclassified) return false
  if (/^(?:curl|invoke-webrequest|invoke-restmethod)$/.test(program)) return downloadsIntoProject(command)
  // A project's own `./bin/open` is not the utility.
  if (command.opaque && command.task === undefined) return true
  if (NON_EDITING_PROGRAMS.has(program) || NON_EDITING_CMDLET.test(program)) return false
  const subcommandIndex = args.findIndex(
    (word, index) => !word.startsWith('-') && !/^-[Cc]$/.test(args[index - 1] ?? ''),
  )
  const isNonEditing = NON_EDITING_SUBCOMMANDS.get(program)?.test(args[subcommandIndex] ?? '')
  return !isNonEditing || (program !== 'git' && EDITING_ARGUMENT.test(args[subcommandIndex + 1] ?? ''))
}
