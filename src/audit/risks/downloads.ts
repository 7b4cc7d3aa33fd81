// Detects a download that is run as a script.

import type { SimpleCommand } from '../../shell/index.ts'
import { toWordSet } from './operands.ts'

const DOWNLOAD_PROGRAMS = toWordSet('curl wget fetch invoke-webrequest iwr invoke-restmethod irm')
const SHELLS = toWordSet('sh bash zsh dash ash ksh fish pwsh powershell iex invoke-expression')
const INTERPRETERS = toWordSet('python node perl ruby php')
const DOWNLOAD_SUBSTITUTION = /^(?:[$<]\(|`) ?(?:curl|wget) /
const LOOPBACK_URL = /^(?:https?:\/\/)?(?:localhost|127\.0\.0\.1)[:/]/

export function isDownloadExecution(
  { program, words, pipelineHead, hasHereDocument }: SimpleCommand,
  previous: SimpleCommand | undefined,
): boolean {
  const [first = '', ...args] = words
  // `bash <(curl …)` and `sh -c "$(curl …)"` both leave the substitution where the program's name would be.
  if (
    DOWNLOAD_SUBSTITUTION.test(first) ||
    ((first === 'source' || first === '.') && DOWNLOAD_SUBSTITUTION.test(args[0] ?? ''))
  )
    return true
  const isEval = (program === 'iex' || program === 'invoke-expression') && args.length === 0
  if (!DOWNLOAD_PROGRAMS.has(pipelineHead ?? (isEval ? (previous?.program ?? '') : ''))) return false
  // A here-document replaces the download as the standard input.
  if (hasHereDocument || previous?.words.some((word) => LOOPBACK_URL.test(word))) return false
  // An interpreter that has a script argument only reads the download as data.
  return SHELLS.has(program) || (INTERPRETERS.has(program) && (args.length === 0 || args[0] === '-'))
}
