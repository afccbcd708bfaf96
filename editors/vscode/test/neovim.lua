-- Edits sum.comp as a user would, and prints what Neovim showed.

local function wait_for(what, get)
  assert(vim.wait(60000, function() return get() end, 20), "timed out on " .. what)
  return get()
end

vim.cmd.edit("sum.comp")
local function errors() return vim.diagnostic.get(0, { severity = vim.diagnostic.severity.ERROR }) end
wait_for("a finding", function() return errors()[1] end)
local seen = { errors = vim.tbl_map(function(it) return { code = it.code, line = it.lnum + 1 } end, errors()) }

vim.api.nvim_win_set_cursor(0, { seen.errors[1].line, 0 })
vim.lsp.buf.code_action({ apply = true })
wait_for("the fix", function() return vim.bo.modified and #errors() == 0 end)
seen.inserted = vim.fn.getline(16)

vim.lsp.inlay_hint.enable()
seen.hint = wait_for("hints", function() return vim.lsp.inlay_hint.get({ bufnr = 0 })[1] end).inlay_hint.label
io.stdout:write(vim.json.encode(seen))
