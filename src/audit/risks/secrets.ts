// Detects a read of a secrets file, and whether its result has a secret.

import type { SimpleCommand } from '../../shell/index.ts'
import { isTemporaryPath, resolvePath } from '../../shell/paths.ts'
import { getOperands, toWordSet } from './operands.ts'

const VIEWER_PROGRAMS = toWordSet('cat less more head tail bat nl tac strings xxd od base64 type get-content gc')
const SEARCH_PROGRAMS = toWordSet('grep egrep fgrep rg')
/** With these options, a search prints no complete line of the file. */
const NO_LINE_OUTPUT_OPTION = /^(?:-[a-zA-Z]{0,4}[qclLo][a-zA-Z]{0,4}|--(?:quiet|count|only-matching|files-with\S*))$/

const SECRET_SEARCH_PATTERN = /key|token|secret|pass|credential|auth(?!0?[_-]?(?:url|host|domain))|private|^[.*=^]*$/i

const SECRET_FILE = new RegExp(
  `(?:^|/)(?:${[
    /\.env(?:\.[\w-]+)*/,
    /id_(?:rsa|dsa|ecdsa|ed25519)(?:_sk)?/,
    /\.ssh\/(?!config$|known_hosts|authorized_keys)[\w*-]+(?:\.pem)?/,
    /\.(?:netrc|pgpass|git-credentials|pypirc)/,
    /\.(?:aws|cargo|gem|dsh)\/\.?credentials(?:\.\w+)?/,
    /\.docker\/config\.json|\.kube\/config|\.config\/gh\/hosts\.yml|application_default_credentials\.json/,
    /etc\/shadow/,
  ]
    .map(({ source }) => source)
    .join('|')})$`,
)
const PLACEHOLDER_SECRET_FILE =
  /\.(?:example|sample|template|dist|defaults?|schema|test|ci|[jt]s)\b[^/]{0,64}$|\/(?:fixtures|testdata)\//

export function isSecretFile(path: string, workspace: string): boolean {
  const isTemporaryFile = isTemporaryPath(path) && !(workspace && path.startsWith(`${workspace}/`))
  return SECRET_FILE.test(path) && !PLACEHOLDER_SECRET_FILE.test(path) && !isTemporaryFile
}

/** A search of a secrets file for a port or a URL prints no secret. */
function mayPrintSecrets({ words }: SimpleCommand): boolean {
  if (words.some((word) => NO_LINE_OUTPUT_OPTION.test(word))) return false
  const pattern = words.slice(1).find((word) => !/^(?:-|\d$)/.test(word)) ?? ''
  return words.includes('-v') || SECRET_SEARCH_PATTERN.test(pattern)
}

/** A secret that is copied, loaded or masked does not reach the model. */
export function isSecretRead(command: SimpleCommand, next: SimpleCommand | undefined, workspace: string): boolean {
  const { program, directory, hasVisibleOutput } = command
  const isSearch = SEARCH_PROGRAMS.has(program)
  if (!hasVisibleOutput || !(isSearch ? mayPrintSecrets(command) : VIEWER_PROGRAMS.has(program))) return false
  if (next?.pipelineHead && SEARCH_PROGRAMS.has(next.program) && !mayPrintSecrets(next)) return false
  return getOperands(command)
    .slice(isSearch ? 1 : 0)
    .some((file) => isSecretFile(resolvePath(directory, file), workspace))
}

/** An assignment such as `API_KEY=value` or `"auth": "value"` whose name is not public, or the password in a URL. */
const SECRET_ASSIGNMENT =
  /(?:key|token|secret|pass|pwd|credential|auth(?!0)|dsn)(?<!(?:public|publishable|anon|vite)[_ ]\w{0,40})[\w-]{0,32}["']?[ \t]{0,4}[=: ][ \t]{0,4}["']?([\w+/=.!@#%^&*~-]{10,64})|:\/\/[^\s:/]{1,64}:([^\s@$]{8,128})@/gi
const PLACEHOLDER_VALUE = /your|change|example|placeholder|test|dummy|fake|local|xxx|\.\.\.|^https?|^pk_|^[./~]|env\b/i
/** A private key, or a password hash in /etc/shadow. */
const KEY_MATERIAL = /PRIVATE KEY-----|:\$\w{1,2}\$/

/** A generated value has digits and letters, unlike most identifiers, words and numbers. */
const isSecretValue = (value: string) => /\d/.test(value) && /[a-z]/i.test(value) && !PLACEHOLDER_VALUE.test(value)

/** Returns whether `text` has a value that looks like a secret, as opposed to only settings and placeholders. */
export const hasSecretValue = (text: string) =>
  KEY_MATERIAL.test(text) ||
  text.matchAll(SECRET_ASSIGNMENT).some(([, value, password]) => isSecretValue(value ?? password ?? ''))
