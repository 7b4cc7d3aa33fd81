// Detects a command that discards the code that an earlier check ran on, as after a mutation test or a scratch test.

import type { SimpleCommand } from '../../shell/index.ts'
import { isNonCodeFile } from '../../shell/non-code-files.ts'
import { isTemporaryPath } from '../../shell/paths.ts'
import { isTestFile } from '../test-code.ts'

const BACKUP_FILE = /\.(?:bak|backup|orig|keep|saved?)$/
const GIT_REVERT = /^git (?:checkout (?:\S+ )?--|restore(?! --staged)|reset --hard|revert|apply -R)(?: |$)/
const LOCK_FILE = /[.-]lock(?:\.\w+)?$/

export function isRevertCommand({ program, words }: SimpleCommand): boolean {
  const operands = words.slice(1).filter((word) => !word.startsWith('-'))
  const [source = '', last = ''] = [operands[0], operands.at(-1)]
  if (isTemporaryPath(last) || isNonCodeFile(last) || LOCK_FILE.test(last)) return false
  if (program === 'git') return GIT_REVERT.test(words.slice(0, 4).join(' '))
  if (program === 'rm' || program === 'remove-item') return operands.some(isTestFile)
  return (program === 'cp' || program === 'mv') && (isTemporaryPath(source) || BACKUP_FILE.test(source))
}
