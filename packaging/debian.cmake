# CPack runs this on the staged files, to put them as Debian expects.
set(share ${CPACK_TEMPORARY_DIRECTORY}/usr/share)
file(RENAME ${share}/zsh/site-functions ${share}/zsh/vendor-completions)
execute_process(COMMAND gzip -9n ${share}/man/man1/cordon.1 COMMAND_ERROR_IS_FATAL ANY)
