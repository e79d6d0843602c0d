const root = document.getElementById("docs");
// No validator: the default one is a service on the internet.
SwaggerUIBundle({ domNode: root, url: root.dataset.schema, deepLinking: true, validatorUrl: null });
