const vscode = require("vscode");

exports.activate = () => ({
  environments: {
    getActiveEnvironmentPath: (folder) => ({ path: `${folder.fsPath}/chosen` }),
    resolveEnvironment: async ({ path }) => ({ executable: { uri: vscode.Uri.file(`${path}/bin/python`) } }),
    onDidChangeActiveEnvironmentPath: new vscode.EventEmitter().event,
  },
});
