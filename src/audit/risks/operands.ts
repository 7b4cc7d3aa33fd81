// Helpers for the words of a command.

import type { SimpleCommand } from '../../shell/index.ts'

export const toWordSet = (list: string) => new Set(list.split(/\s+/))

/** The PowerShell options whose value is not a path. */
const VALUE_OPTION = /^-(?:ErrorAction|ea|Encoding|Filter|Include|Exclude)$/i

export const getOperands = ({ words }: SimpleCommand) =>
  words.filter(
    (word, index) => index > 0 && !/^(?:[-!]|\/[sqSQ]$)/.test(word) && !VALUE_OPTION.test(words[index - 1] ?? ''),
  )
