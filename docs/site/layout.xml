<!-- This leaves out the alphabetical lists of members, whose anchors Doxygen gets wrong. -->
<doxygenlayout version="1.0">
  <navindex>
    <tab type="user" url="../index.html" title="The manual"/>
    <tab type="user" url="../reference/cpp.html" title="Types by folder"/>
    <tab type="mainpage" visible="no"/>
    <tab type="namespacelist" visible="yes" title="Namespaces"/>
    <tab type="classlist" visible="yes" title="Classes"/>
    <tab type="hierarchy" visible="yes" title="Hierarchy"/>
    <tab type="filelist" visible="yes" title="Headers"/>
  </navindex>
</doxygenlayout>
